// A cell's HTML, in a frame that has no origin, no token and no network. See `frame/frame.js`.

import { byId, element, setText } from "./dom.js";
import { request } from "./server.js";
import { makeText } from "./text.js";
import { reason } from "./words.js";

/** Taller HTML scrolls inside its frame. */
const TALLEST = 2000;

/** @type {WeakMap<Element, (isNear: boolean) => void>} */
const holders = new WeakMap();

// A frame takes far more memory than text, so only those near the view have one.
const nearness = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) holders.get(target)?.(isIntersecting);
  },
  { root: byId("scroller"), rootMargin: "100% 0px" },
);

/**
 * @param {number} task
 * @param {string} name
 * @returns {View<{ text: FoldedText | null }>}
 */
export function makeRich(task, name) {
  const plain = makeText(task);
  const asText = element("details", {}, element("summary", { className: "unfolds" }, "As text"));
  asText.append(plain.node);
  const holder = makeHolder(task, name, () => {
    asText.open = true;
  });
  return {
    node: element("div", { className: "html" }, holder, asText),
    update({ text }) {
      asText.hidden = !text;
      if (text) plain.update(text);
    },
  };
}

/**
 * @param {number} task
 * @param {string} name
 * @param {() => void} fallBack Called if the HTML may not show what it is meant to.
 */
function makeHolder(task, name, fallBack) {
  const node = element("div", { className: "rich" });
  /** @type {Promise<string> | null} */
  let html = null;
  holders.set(node, (isNear) => {
    if (!isNear) return node.replaceChildren();
    html ??= request(`html/${task}/${name}`).then((response) => response.text());
    const frame = element("iframe", { title: `HTML from t${task}` });
    frame.sandbox.add("allow-scripts");
    frame.src = "/frame";
    frame.addEventListener("load", fill, { once: true });
    node.replaceChildren(frame);

    async function fill() {
      try {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = ({ data }) => (data.hasScripts ? fallBack() : hear(node, data));
        frame.contentWindow?.postMessage(await html, "*", [port2]);
      } catch (error) {
        html = null;
        fallBack();
        setText(node, `This HTML cannot be shown. ${reason(error)}`);
      }
    }
  });
  nearness.observe(node);
  return node;
}

/**
 * @param {HTMLElement} node
 * @param {{ height?: number, link?: string }} message
 */
function hear(node, { height, link }) {
  if (height !== undefined) node.style.height = `${Math.min(height, TALLEST)}px`;
  if (link && /^https?:\/\//.test(link)) open(link, "_blank", "noreferrer");
}
