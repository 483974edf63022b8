// One task in the timeline.

import { makeCode } from "./code.js";
import { element, setText } from "./dom.js";
import { makeOutput } from "./output.js";
import { makeCancel } from "./running.js";
import { AT_GATE, clock, duration, wholeSeconds } from "./words.js";

const KINDS = {
  code: "",
  step: "",
  deferred: "deferred",
  trigger: "trigger",
  scratch: "scratch copy",
};

/** @param {Cell} cell */
export function isOpen({ state }) {
  return state === "queued" || state === "running" || state === "waiting for input";
}

export class CellView {
  node;
  #cell;
  /** When it began, by this page's clock. */
  #began = 0;
  /** The last batch did not list it among the open tasks. */
  #wasUnlisted = false;
  #about = element("span");
  #time = element("span", { className: "time" });
  #badge = element("span", { className: "badge" });
  #header = element("div", { className: "about" }, this.#about, this.#time, this.#badge);
  #remarks = element("p", { className: "remarks" });
  #code = makeCode();
  #output;
  /** @type {ReturnType<typeof makeCancel> | null} */
  #controls = null;

  /** @param {Cell} cell */
  constructor(cell) {
    this.#cell = cell;
    this.#output = makeOutput(cell.id);
    this.node = element("article", { id: `t${cell.id}`, className: `cell ${cell.kind}-cell` });
    this.node.append(this.#header, this.#code.node, this.#output.node, this.#remarks);
    if (isOpen(cell)) {
      this.#controls = makeCancel(this.node.id, cell.session);
      this.#header.append(this.#controls.cancel);
      this.#header.after(this.#controls.failure);
    }
    this.update(cell);
  }

  /** @param {Cell} cell */
  update(cell) {
    if (cell.revision < this.#cell.revision) return;
    this.#cell = cell;
    this.#wasUnlisted = false;
    this.#began = Date.now() - cell.age * 1000;
    const about = [this.node.id, cell.session, cell.by, KINDS[cell.kind], clock(this.#began)];
    setText(this.#about, about.filter(Boolean).join(" · "));
    const hasRun = cell.state !== "dropped";
    if (!isOpen(cell)) setText(this.#time, hasRun ? duration(cell.seconds) : "");
    this.node.dataset.state = cell.is_undone ? "undone" : cell.state;
    const before = cell.is_undone && cell.state !== "done" && cell.state !== "undone";
    setText(this.#badge, before ? `${cell.state}, undone` : this.node.dataset.state);
    this.#code.update(cell);
    this.#output.update(cell.output);
    setText(this.#remarks, cell.remarks.join("; "));
    if (!isOpen(cell)) {
      this.#controls?.cancel.remove();
      this.#controls?.failure.remove();
    }
  }

  get isOpen() {
    return isOpen(this.#cell);
  }

  /**
   * For a task that has not ended, and whose time moves on without any change to it.
   * @param {Batch} batch
   */
  tick({ overview: { sessions, unstopped, gates }, is_behind }) {
    // Its end would have come by now, had the daemon still kept the task.
    if (this.#wasUnlisted && !is_behind) {
      return this.markEnded("forgotten", "it has ended, and is no longer kept (--keep-tasks)");
    }
    const session = sessions.find(({ status }) => status.name === this.#cell.session);
    const isListed = session?.status.tasks.some(({ task_id }) => task_id === this.node.id);
    this.#wasUnlisted = !isListed && !session?.more_tasks;
    setText(this.#time, wholeSeconds(Math.max(0, Date.now() - this.#began) / 1000));
    this.#controls?.showFailure(unstopped.includes(this.node.id));
    const isAsking = gates.some(({ asker }) => asker.task === this.#cell.id);
    this.node.dataset.state = isAsking ? "waiting for input" : this.#cell.state;
    setText(this.#badge, isAsking ? AT_GATE : this.#cell.state);
  }

  /**
   * For an end that the daemon cannot report.
   * @param {TaskState} state
   * @param {string} cause
   */
  markEnded(state, cause) {
    const seconds = (Date.now() - this.#began) / 1000;
    this.update({ ...this.#cell, state, remarks: [cause], seconds, age: seconds });
  }
}
