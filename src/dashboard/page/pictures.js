// A cell's pictures, and the viewer that enlarges one.

import { button, byId, element } from "./dom.js";
import { address } from "./server.js";

const SAMPLE_SIDE = 48;

const viewer = byId("viewer");

/**
 * @param {number} task
 * @param {string} name
 * @returns {View<unknown>}
 */
export function makePicture(task, name) {
  const src = address(`image/${task}/${name}`);
  const image = element("img", { loading: "lazy", alt: `A picture from t${task}`, src });
  image.onload = () => image.classList.toggle("light-ink", hasLightInk(image));
  const node = button("", () => enlarge(image, name, node), "picture");
  node.title = "Enlarge";
  node.append(image);
  return { node };
}

/**
 * Whether it is drawn in light colours on nothing, and so needs a dark ground.
 * @param {HTMLImageElement} image
 */
function hasLightInk(image) {
  const context = new OffscreenCanvas(SAMPLE_SIDE, SAMPLE_SIDE).getContext("2d");
  if (!context) return false;
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
  const { data } = context.getImageData(0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
  // Text and axes are grey, and are what the wrong ground would hide.
  let balance = 0;
  for (let place = 0; place < data.length; place += 4) {
    const [red, green, blue, alpha] = data.subarray(place, place + 4);
    const isGrey = Math.max(red, green, blue) - Math.min(red, green, blue) < 40;
    if (isGrey && alpha < 128) balance += (green - 160) * alpha;
  }
  return balance > 0;
}

/**
 * It covers only the timeline, so that a question stays in view.
 * @param {HTMLImageElement} image
 * @param {string} name
 * @param {HTMLElement} opener
 */
function enlarge({ src, alt, className, naturalWidth, naturalHeight }, name, opener) {
  const close = () => {
    viewer.hidden = true;
    viewer.replaceChildren();
    opener.focus({ preventScroll: true });
  };
  const stage = element("div", { className: "stage" }, element("img", { src, alt, className }));
  stage.style.setProperty("--shape", String(naturalWidth / naturalHeight));
  stage.style.setProperty("--width", `${naturalWidth}px`);
  const zoom = button("Zoom", () => {
    zoom.ariaPressed = String(stage.classList.toggle("zoomed"));
  });
  stage.onclick = ({ target }) => (target === stage ? close() : zoom.click());
  const closer = button("Close", close);
  const save = element("a", { href: src, download: name }, "Save");
  viewer.replaceChildren(element("div", { className: "tools" }, save, zoom, closer), stage);
  viewer.tabIndex = -1;
  viewer.onkeydown = ({ key }) => {
    if (key === "Escape") close();
  };
  viewer.hidden = false;
  closer.focus();
}
