// The tasks that have not ended, and the control that cancels one.

import { notice } from "./connection.js";
import { button, byId, element, KeyedList, setText } from "./dom.js";
import { ask } from "./server.js";
import { count, reason, wholeSeconds } from "./words.js";

/**
 * Cancel, and once that has failed, the offer to kill the session.
 * @param {string} id
 * @param {string} session
 */
export function makeCancel(id, session) {
  /** @param {boolean} force */
  const send = (force) =>
    ask({ cancel: { task_id: id, force } }).catch((error) =>
      notice(`${id} was not cancelled. ${reason(error)}`),
    );
  const cancel = button("Cancel", () => send(false), "cancel deliberate");
  cancel.ariaLabel = `Cancel ${id}`;
  const offer = `Kill ${session}…`;
  const kill = button(offer, killWhenSure, "kill deliberate");
  function killWhenSure() {
    if (kill.textContent === offer) setText(kill, `Yes, kill ${session} and lose its state`);
    else send(true);
  }
  kill.onblur = () => setText(kill, offer);
  const cause = "it caught the interrupt, or is in a call that cannot be interrupted";
  const failure = element("p", { className: "unstopped" });
  /** @param {boolean} isUnstopped */
  function showFailure(isUnstopped) {
    if (isUnstopped === failure.hasChildNodes()) return;
    failure.replaceChildren(...(isUnstopped ? [`${id} did not stop: ${cause}. `, kill] : []));
  }
  return { cancel, failure, showFailure };
}

/** @typedef {OpenTask & { session: string, isUnstopped: boolean }} Row */

export class WorkList {
  #rows;

  /** @param {(id: string) => void} reveal */
  constructor(reveal) {
    const make = (/** @type {Row} */ row) => makeRow(row, reveal);
    this.#rows = new KeyedList(byId("tasks"), ({ task_id }) => task_id, make);
  }

  /**
   * @param {Session[]} sessions
   * @param {string[]} unstopped
   */
  show(sessions, unstopped) {
    const rows = sessions.flatMap(({ status }) =>
      status.tasks.map((task) => ({
        ...task,
        session: status.name,
        isUnstopped: unstopped.includes(task.task_id),
      })),
    );
    this.#rows.show(rows);
    const more = sessions.reduce((sum, session) => sum + session.more_tasks, 0);
    setText(byId("more-tasks"), more ? `And ${count(more, "other")}.` : "");
  }
}

/**
 * @param {Row} task
 * @param {(id: string) => void} reveal
 * @returns {View<Row>}
 */
function makeRow({ task_id, label, session }, reveal) {
  const { cancel, failure, showFailure } = makeCancel(task_id, session);
  const title = button(label, () => reveal(task_id), "link value");
  const about = element("div", { className: "faint" });
  const row = element("div", { className: "row" }, element("div", {}, title, about), cancel);
  return {
    node: element("div", { className: "task" }, row, failure),
    update({ state, seconds, label, isUnstopped }) {
      setText(title, label);
      setText(about, `${task_id} · ${session} · ${state} · ${wholeSeconds(seconds)}`);
      showFailure(isUnstopped);
    },
  };
}
