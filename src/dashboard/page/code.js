// A cell's code: coloured, and folded if it is long.

import { notice } from "./connection.js";
import { button, element, setText } from "./dom.js";
import { highlight } from "./highlight.js";
import { ask } from "./server.js";
import { count, reason } from "./words.js";

const MOST_UNFOLDED = 24;
const FOLDED_LINES = 16;
/** Where the daemon has left out the middle of long code. */
const CUT = " […] ";

/** @returns {Required<View<Cell>>} */
export function makeCode() {
  const text = element("pre", { className: "code" });
  const toggle = button("", flip, "fold unfolds");
  /** @type {Cell} */
  let cell;
  /** @type {string | null} */
  let whole = null;

  function draw() {
    const known = cell.is_code_cut ? cell.code.split(CUT)[0] : cell.code;
    const lines = known.replace(/^\n+/, "").trimEnd().split("\n");
    const isLong = cell.is_code_cut || lines.length > MOST_UNFOLDED;
    const shown = whole ?? lines.slice(0, isLong ? FOLDED_LINES : undefined).join("\n");
    text.replaceChildren(cell.kind === "step" ? shown : highlight(shown, cell.language));
    toggle.hidden = !isLong;
    const all = cell.is_code_cut ? "the code" : count(lines.length, "line");
    if (isLong) setText(toggle, whole === null ? `Show all ${all}` : "Fold the code");
  }

  async function flip() {
    try {
      whole = whole === null ? (await ask({ look: { code: cell.id } })).output : null;
      draw();
      if (whole === null) toggle.scrollIntoView({ block: "nearest" });
    } catch (error) {
      notice(reason(error));
    }
  }

  return {
    node: element("div", { className: "input" }, text, toggle),
    update(now) {
      const hasChanged = now.code !== cell?.code;
      cell = now;
      if (!hasChanged) return;
      whole = null;
      draw();
    },
  };
}
