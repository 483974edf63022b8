// Notices when the page changes, and waits until it has stopped.

/** Longer than the step of an animation that a timer drives. */
const CALM_MS = 17;
/** A page that nobody has read for this long is no longer watched. */
const IDLE_MS = 5000;

/** After these, the page may look different though its DOM is the same. */
const STIRRING_EVENTS = `pointerover pointerout pointerdown pointerup keydown input change focusin
  focusout scroll toggle load animationend transitionend fullscreenchange`.split(/\s+/);
/** Styles that no tree shows. */
const TINT = /color|shadow/i;

/** `changes` counts changes to the DOM, and `stirs` other signs that a reading is out of date. */
const watch = { changes: 0, stirs: 0, restyles: 0, changedAt: 0, readAt: 0 };

const ALL_CHANGES = { subtree: true, childList: true, attributes: true, characterData: true };

const observer = new MutationObserver((records) => {
  watch.changes += 1;
  watch.changedAt = performance.now();
  for (const { type, addedNodes } of records) {
    if (type === "attributes") watch.restyles += 1;
    else for (const node of addedNodes) if (node instanceof Element) noteUnsurveyed(node);
  }
  if (watch.changedAt - watch.readAt > IDLE_MS) {
    observer.disconnect();
    noteUnsurveyed(document);
  }
});

function noteStir(event) {
  if (!TINT.test(event.propertyName ?? "")) watch.stirs += 1;
}

const listenedTo = new WeakSet();

function observe(root) {
  watch.readAt = performance.now();
  observer.observe(root, ALL_CHANGES);
  if (listenedTo.has(root)) return;
  listenedTo.add(root);
  for (const type of STIRRING_EVENTS) call(root, "addEventListener", type, noteStir, true);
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

offer({
  calm,
  title: () => read(document, "title"),
  isHidden: () => read(document, "hidden"),
  pixelRatio: () => devicePixelRatio,
});
