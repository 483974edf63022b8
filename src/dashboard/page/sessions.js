// The list of sessions, with their memory, ports and checkpoints.

import { byId, element, KeyedList, setText } from "./dom.js";
import { poll } from "./polling.js";
import { ask } from "./server.js";
import { AT_GATE, size } from "./words.js";

const MEASURE_MS = 3000;

/**
 * The sessions, with the states that their open gates give to them and their tasks.
 * @param {Overview} overview
 * @returns {Session[]}
 */
export function withGates({ sessions, gates }) {
  const asking = new Set(gates.map(({ asker }) => `t${asker.task}`));
  return sessions.map((session) => {
    const status = structuredClone(session.status);
    const atGates = status.tasks.filter(({ task_id }) => asking.has(task_id));
    for (const task of atGates) task.state = AT_GATE;
    const isWorking = status.tasks.some(({ state }) => state === "running");
    if (status.state === "busy" && atGates.length && !isWorking) status.state = AT_GATE;
    return { ...session, status };
  });
}

export class SessionList {
  /**
   * By pid, so that a restart shows none of the old process's figures.
   * @type {Map<number | null, SessionStatus>}
   */
  #measured = new Map();
  /** @type {string | null} */
  #chosen = null;
  /** @type {SessionStatus[]} */
  #statuses = [];
  #cards;
  #measure;
  #choose;

  /** @param {(name: string | null) => void} choose */
  constructor(choose) {
    this.#choose = choose;
    const make = (/** @type {SessionStatus} */ { name }) => this.#makeCard(name);
    this.#cards = new KeyedList(byId("sessions"), ({ name }) => name, make);
    this.#measure = poll(byId("sessions"), MEASURE_MS, async () => {
      /** @type {{ sessions: SessionStatus[] }} */
      const { sessions } = await ask({ status: {} });
      this.#measured = new Map(sessions.map((status) => [status.pid, status]));
      this.#cards.show(this.#statuses);
    });
    byId("all").onclick = () => choose(null);
  }

  /**
   * @param {Session[]} sessions
   * @param {string | null} chosen
   */
  show(sessions, chosen) {
    const known = new Set(this.#statuses.map(({ pid }) => pid));
    this.#chosen = chosen;
    this.#statuses = sessions.map(({ status }) => status);
    byId("all").hidden = chosen === null;
    this.#cards.show(this.#statuses);
    if (this.#statuses.some(({ pid }) => pid && !known.has(pid))) this.#measure();
  }

  /**
   * @param {string} name
   * @returns {View<SessionStatus>}
   */
  #makeCard(name) {
    const memory = element("span", { className: "faint" });
    const badge = element("span", { className: "badge" });
    const details = element("span", { className: "details faint" });
    const onclick = () => this.#choose(this.#chosen === name ? null : name);
    const heading = element("span", { className: "row" }, element("b", {}, name), memory, badge);
    const properties = { className: "session", value: name, title: `Show only ${name}`, onclick };
    const node = element("button", properties, heading, details);
    return {
      node,
      update: (status) => {
        const measured = status.pid ? this.#measured.get(status.pid) : undefined;
        node.ariaPressed = String(this.#chosen === name);
        node.dataset.state = status.state === AT_GATE ? "waiting for input" : status.state;
        setText(badge, status.state);
        setText(memory, measured?.bytes ? size(measured.bytes) : "");
        setText(details, describe(status, measured));
      },
    };
  }
}

/**
 * @param {SessionStatus} status
 * @param {SessionStatus | undefined} measured
 */
function describe(status, measured) {
  const lines = [status.detail];
  if (status.sandbox) lines.push(status.sandbox);
  if (measured?.addresses.length) {
    const reach = measured.is_isolated ? " (inside its sandbox only)" : "";
    lines.push(`listening on ${measured.addresses.join(", ")}${reach}`);
  }
  for (const { label, pid } of status.checkpoints) {
    const bytes = measured?.checkpoints.find((made) => made.pid === pid)?.bytes;
    lines.push(`checkpoint ${label}${bytes ? `, ${size(bytes)}` : ""}`);
  }
  return lines.join("\n");
}
