// All that a cell has put out, in order.

import { element, KeyedList } from "./dom.js";
import { makePicture } from "./pictures.js";
import { makeRich } from "./rich.js";
import { makeText } from "./text.js";

/**
 * @param {number} task
 * @returns {Required<View<Shown[]>>}
 */
export function makeOutput(task) {
  /** @param {Shown} part */
  function make(part) {
    if (part.type === "image") return makePicture(task, part.name);
    if (part.type === "html") return /** @type {View<Shown>} */ (makeRich(task, part.name));
    return /** @type {View<Shown>} */ (makeText(task));
  }
  /** @param {Shown} part */
  const keyOf = (part) => (part.type === "text" ? part.first_line : part.name);
  const node = element("div", { className: "output" });
  const parts = new KeyedList(node, keyOf, make);
  return { node, update: (now) => parts.show(now) };
}
