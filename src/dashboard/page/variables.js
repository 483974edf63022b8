// The variables of the session in view, as a table.

import { byId, element, KeyedList, setText } from "./dom.js";
import { poll } from "./polling.js";
import { ask } from "./server.js";
import { clock, count, reason, size } from "./words.js";

const PAUSE_MS = 1000;
const MOST_ROWS = 200;

/** @type {Record<string, (one: Variable, other: Variable) => number>} */
const ORDERS = {
  "by-name": (one, other) => one.name.localeCompare(other.name),
  "by-size": (one, other) => (other.bytes ?? 0) - (one.bytes ?? 0),
};

const filter = /** @type {HTMLInputElement} */ (byId("variables-filter"));
const rows = new KeyedList(byId("variables-rows"), ({ name }) => name, makeRow);
let order = "by-name";
/** @type {ReturnType<typeof unread>} */
let shown = unread(undefined);

/**
 * What is known of one process of a session. An answer that comes late goes to the old record.
 * @param {SessionStatus | undefined} status
 */
function unread(status) {
  return {
    name: status?.name,
    pid: status?.pid,
    isStale: Boolean(status?.pid),
    /** @type {number | null} When the look that gave `variables` began. */
    readAt: null,
    isLooking: false,
    /** @type {Variable[]} */
    variables: [],
    note: status?.pid ? "Looking…" : "",
  };
}

/** @returns {View<Variable>} */
function makeRow() {
  const name = element("th", { scope: "row" });
  const type = element("div", { className: "faint" });
  const value = element("div", { className: "value" });
  const bytes = element("td", { className: "faint" });
  return {
    node: element("tr", {}, name, element("td", {}, value, type), bytes),
    update(variable) {
      setText(name, variable.name);
      setText(type, `${variable.type} ${variable.size}`.trim());
      setText(value, variable.repr);
      setText(bytes, variable.bytes ? size(variable.bytes) : "");
    },
  };
}

/** The next look can be seconds away, and until then old values must not pass for current. */
function drawAge() {
  const { readAt, isStale, isLooking } = shown;
  const isOld = readAt !== null && (isStale || isLooking);
  setText(byId("variables-age"), isOld ? `as of ${clock(readAt)}` : "");
}

function draw() {
  drawAge();
  const sought = filter.value.trim().toLowerCase();
  const found = shown.variables.filter(({ name, type }) =>
    `${name} ${type}`.toLowerCase().includes(sought),
  );
  const values = found.filter(({ type }) => type !== "module").sort(ORDERS[order]);
  const modules = found.filter(({ type }) => type === "module").map(({ name }) => name);
  rows.show(values.slice(0, MOST_ROWS));
  byId("variables-table").hidden = !values.length;
  filter.hidden = !shown.variables.length;
  for (const id of Object.keys(ORDERS)) byId(id).ariaPressed = String(id === order);
  const notes = [
    shown.note || (!found.length && "None."),
    values.length > MOST_ROWS && `Filter to find ${count(values.length - MOST_ROWS, "other")}.`,
    modules.length && `Modules: ${modules.join(", ")}`,
  ];
  setText(byId("variables-note"), notes.filter(Boolean).join("\n"));
}

const lookNow = poll(byId("variables-note"), PAUSE_MS, async () => {
  const record = shown;
  if (!record.isStale) return;
  record.isStale = false;
  record.isLooking = true;
  const began = Date.now();
  try {
    record.variables = (await ask({ look: { variables: record.name } })).variables;
    record.readAt = began;
    record.note = "";
  } catch (error) {
    record.note = (record.variables.length ? "These may be out of date. " : "") + reason(error);
    record.isStale = true;
  }
  record.isLooking = false;
  draw();
});

/**
 * @param {Session | undefined} session
 * @param {Cell[]} changed The cells that have changed since the last call.
 */
export function showVariables(session, changed) {
  const status = session?.has_variables ? session.status : undefined;
  byId("variables").hidden = !status;
  if (status?.name !== shown.name || status?.pid !== shown.pid) {
    shown = unread(status);
    setText(byId("variables-of"), `of ${shown.name}`);
    draw();
    lookNow();
  } else if (status?.pid) {
    shown.isStale ||=
      status.tasks.length > 0 || changed.some((cell) => cell.session === shown.name);
    drawAge();
  }
}

filter.oninput = draw;
for (const id of Object.keys(ORDERS)) {
  byId(id).onclick = () => {
    order = id;
    draw();
  };
}
