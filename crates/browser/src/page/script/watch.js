// What the DOM does not tell when asked: which elements listen for the pointer, which frame an
// <iframe> holds, and whether the page is still changing. The daemon supplies the first two.

/** Longer than the step of an animation that a timer drives. */
const CALM_MS = 17;
/** A page that nobody has read for this long is no longer watched. */
const IDLE_MS = 5000;

const watch = { changes: 0, restyles: 0, changedAt: 0, readAt: 0, hasNewElements: true };

const observer = new MutationObserver((records) => {
  watch.changes += 1;
  watch.restyles += records.filter(({ type }) => type === "attributes").length;
  watch.changedAt = performance.now();
  const addsElement = (record) => [...record.addedNodes].some((node) => node instanceof Element);
  watch.hasNewElements ||= records.some(addsElement);
  if (watch.changedAt - watch.readAt > IDLE_MS) {
    observer.disconnect();
    watch.hasNewElements = true;
  }
});

function observe(root) {
  watch.readAt = performance.now();
  observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
}

/** Whether an animation that ends soon is about to show or hide something. */
function isRevealing(animation) {
  const { endTime, localTime } = animation.effect.getComputedTiming();
  if (animation.playState !== "running" || !(endTime - localTime < 1000)) return false;
  const frames = animation.effect.getKeyframes();
  const last = frames.at(-1) ?? {};
  const isShut = (frame) => [frame.height, frame.maxHeight, frame.width].includes("0px");
  return last.opacity === "0" || "visibility" in last || "display" in last || frames.some(isShut);
}

const nextFrame = () =>
  new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    // A window that is covered draws no frames.
    setTimeout(resolve, 100);
  });

/** Resolves once the page has drawn a frame without changing, or after `limit` milliseconds. */
async function calm(limit) {
  const end = performance.now() + limit;
  while (!read(document, "hidden") && performance.now() < end) {
    const changes = watch.changes;
    await nextFrame();
    const isStill = changes === watch.changes && performance.now() - watch.changedAt > CALM_MS;
    if (isStill && !call(document, "getAnimations").some(isRevealing)) return;
  }
}

/** By Chrome's id of each. */
let listeners = new Map();
let listening = new WeakSet();

/** Each costs the daemon four calls. In those after them, only the pointer's shape is a sign. */
const MAX_ROOTS = 100;
let roots = [];

/** Finds the document and the shadow roots that show, each of which has its own listeners. */
function countRoots() {
  const hosts = elementsIn(document).filter((host) => read(host, "shadowRoot") && faceOf(host));
  const shadows = hosts.slice(0, MAX_ROOTS).map((host) => read(host, "shadowRoot"));
  roots = [document, ...shadows].map((root) => new WeakRef(root));
  return roots.length;
}

/** Takes the ids of all nodes that listen for the pointer, and returns those that are new. */
function expectListeners(ids) {
  observe(document);
  watch.hasNewElements = false;
  const unknown = ids.filter((id) => !listeners.has(id));
  listeners = new Map(ids.map((id) => [id, listeners.get(id)]));
  listening = new WeakSet(
    listeners
      .values()
      .map((node) => node?.deref())
      .filter(Boolean),
  );
  return unknown;
}

function meetListeners(ids, ...nodes) {
  for (const [index, node] of nodes.entries()) {
    listeners.set(ids[index], new WeakRef(node));
    listening.add(node);
  }
}

const frameOfElement = new WeakMap();
const elementOfFrame = new Map();

function meetFrame(id, element) {
  frameOfElement.set(element, id);
  elementOfFrame.set(id, new WeakRef(element));
}

offer({
  calm,
  expectListeners,
  meetListeners,
  meetFrame,
  unknownFrames: (ids) => ids.filter((id) => !elementOfFrame.has(id)),
  countRoots,
  root: (index) => roots[index]?.deref() ?? null,
  title: () => read(document, "title"),
  isHidden: () => read(document, "hidden"),
  pixelRatio: () => devicePixelRatio,
});
