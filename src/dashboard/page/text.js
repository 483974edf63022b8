// A stretch of printed text. Of a long one, the ends show, and the rest is a click away.

import { button, element, holdsSelection, setText } from "./dom.js";
import { Pager } from "./pager.js";
import { count } from "./words.js";

/** @param {FoldedText} text */
function describeFold({ hidden_lines, has_cut_line }) {
  if (hidden_lines) return `… ${count(hidden_lines, "more line")}: read or search`;
  return has_cut_line ? "… long lines go on: read or search" : "";
}

/**
 * @param {number} task
 * @returns {Required<View<FoldedText>>}
 */
export function makeText(task) {
  const head = element("pre");
  const tail = element("pre");
  const opener = button("", open, "fold unfolds");
  const folded = element("div", { className: "folded" }, head, opener, tail);
  const node = element("div", { className: "text" }, folded);
  /** @type {FoldedText} */
  let text;
  /** @type {Pager | null} */
  let pager = null;

  function draw() {
    const onlyGrows =
      text.head.startsWith(head.textContent) && text.tail.startsWith(tail.textContent);
    // Selected text is not taken from under the reader.
    if (!onlyGrows && holdsSelection(folded)) {
      document.addEventListener("selectionchange", draw, { once: true });
      return;
    }
    setText(head, text.head);
    setText(tail, text.tail);
    const label = describeFold(text);
    setText(opener, label);
    opener.hidden = !label;
  }

  function open() {
    pager = new Pager(task, text.first_line, close);
    folded.replaceWith(pager.node);
    pager.node.focus({ preventScroll: true });
  }

  function close() {
    pager?.node.replaceWith(folded);
    pager = null;
    opener.focus();
  }

  return {
    node,
    update(now) {
      text = now;
      draw();
      pager?.catchUp();
    },
  };
}
