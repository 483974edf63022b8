// Finds where the pointer must go, and sees where its input lands.

const PRESS_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "contextmenu"];
/** Fractions of a box's side, from its middle outwards. */
const SPOTS = [0.5, 0.25, 0.75, 0.08, 0.92];

function hitAt(x, y) {
  let hit = call(document, "elementFromPoint", x, y);
  while (hit) {
    const inner = shadowOf(hit)?.elementFromPoint(x, y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  return hit;
}

const controlAround = (node) => lineage(node).find((outer) => CONTROLS.has(roleOf(outer)));

/** Whether `hit` is another part of the widget that `target` is in, which a person would click. */
function isSameWidget(target, hit) {
  const label = closest(target, "label");
  const field = label?.control ?? target;
  if (hit === field || labelsOf(field).some((other) => contains(other, hit))) return true;
  // Text that lets the pointer through, or that its own button covers.
  const isPassive = !CONTROLS.has(roleOf(target));
  if (isPassive && contains(hit, target) && getComputedStyle(target).pointerEvents === "none")
    return true;
  if (isPassive && controlAround(target) && controlAround(target) === controlAround(hit))
    return true;
  // A field and the boxes that dress it, in a wrapper that is hardly larger than they are.
  const wrapper = parentOf(label ?? target);
  const fields =
    wrapper && contains(wrapper, hit) ? all(wrapper, "input:not([type=hidden]), select") : [];
  const isDressed = fields.length === 1 && boxOf(wrapper).height < 80;
  const isBox = isInput(field, "checkbox", "radio");
  return isDressed && ((isPassive && hit === fields[0]) || (isBox && field === fields[0]));
}

const reaches = (target, hit) =>
  hit instanceof Element && (contains(target, hit) || isSameWidget(target, hit));

const covered = (hit) => ({
  problem: hit ? `is covered by ${describe(hit)}` : "is outside the window",
});

function* spotsOn(face) {
  for (const box of call(face, "getClientRects")) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const width = Math.min(box.right, innerWidth) - left;
    const height = Math.min(box.bottom, innerHeight) - top;
    if (width < 0 || height < 0) continue;
    for (const down of SPOTS) {
      for (const across of SPOTS) yield { x: left + width * across, y: top + height * down };
    }
  }
}

/** A row that takes clicks is not to be clicked on a button that is in it. */
function hitsInnerControl(target, hit) {
  const takesClicks = (element) =>
    CONTROLS.has(roleOf(element)) ||
    listening.has(element) ||
    attribute(element, "onclick") !== null;
  if (!takesClicks(target) && getComputedStyle(target).cursor !== "pointer") return false;
  const inner = lineage(hit).find((element) => element === target || takesClicks(element));
  return !!inner && inner !== target && contains(target, inner);
}

function pointOn(target, face) {
  let cover, secondBest;
  for (const spot of spotsOn(face)) {
    const hit = hitAt(spot.x, spot.y);
    if (!reaches(target, hit)) cover ??= hit;
    else if (!hitsInnerControl(target, hit)) return spot;
    else secondBest ??= spot;
  }
  return secondBest ?? covered(cover);
}

const bringIntoView = (element) =>
  call(element, "scrollIntoView", { block: "center", inline: "center", behavior: "instant" });

const isInWindow = ({ x, y }) => x >= 0 && y >= 0 && x < innerWidth && y < innerHeight;

function faceToAimAt(target) {
  if (!(target instanceof HTMLAreaElement)) return faceOf(target);
  return all(document, "img[usemap]").find((image) => areasOf(image).includes(target));
}

/** A point at which the pointer really hits the target, or the one at `offset` from its corner. */
function aim(target, { offset, mustScroll, mayScroll, willPress }) {
  const face = faceToAimAt(target);
  if (!face) return { problem: "is not visible" };
  if (willPress && isDisabled(controlOf(target))) return { problem: "is disabled" };
  function locate() {
    if (!offset) return pointOn(target, face);
    const { left, top } = boxOf(face);
    const point = { x: left + offset.x, y: top + offset.y };
    return isInWindow(point) ? point : covered(null);
  }
  let point = mustScroll ? covered(null) : locate();
  if (point.problem && mayScroll) {
    bringIntoView(face);
    point = locate();
  }
  return point;
}

/** Where a drop lands. What is being dragged may well cover it. */
function middleOf(target) {
  const face = faceOf(target);
  if (!face) return { problem: "is not visible" };
  bringIntoView(face);
  const { x, y, width, height } = boxOf(face);
  return { x: x + width / 2, y: y + height / 2 };
}

/** From a point in a frame to one in the document around it. */
function leaveFrame(id, point) {
  const frame = elementOfFrame.get(id)?.deref();
  if (!frame) return { problem: "is in a frame that has gone" };
  const box = boxOf(frame);
  const style = getComputedStyle(frame);
  const scale = box.width / frame.offsetWidth;
  const x = box.left + (point.x + frame.clientLeft + parseFloat(style.paddingLeft)) * scale;
  const y = box.top + (point.y + frame.clientTop + parseFloat(style.paddingTop)) * scale;
  const hit = hitAt(x, y);
  return hit === frame ? { x, y } : covered(hit);
}

let guard;

/** Notes where our next input lands. If the page has moved under it, the press is swallowed. */
function guardInput(target, takesAny) {
  const state = (guard = { stop: new AbortController() });
  const options = { capture: true, signal: state.stop.signal };
  const on = (type, listener) =>
    addEventListener(type, (event) => event.isTrusted && listener(event), options);
  function isOnTarget(event) {
    const [first] = event.composedPath();
    // From outside a closed shadow root, an event seems to be its host's.
    const hit = closedRoots.has(first) ? hitAt(event.clientX, event.clientY) : first;
    return takesAny || reaches(target, hit);
  }
  on("mousemove", (event) => (state.hovered = isOnTarget(event)));
  for (const type of PRESS_EVENTS) {
    on(type, (event) => {
      state.pressed ??= isOnTarget(event);
      if (state.pressed) return;
      event.preventDefault();
      event.stopImmediatePropagation();
    });
  }
  setTimeout(() => state.stop.abort(), 3000);
}

function scrollerOf(element, isSideways) {
  const scrolls = (outer) => {
    const style = getComputedStyle(outer);
    const [size, overflow] = isSideways ? ["Width", style.overflowX] : ["Height", style.overflowY];
    const hasMore = read(outer, `scroll${size}`) > read(outer, `client${size}`);
    return hasMore && ["auto", "scroll"].includes(overflow);
  };
  return lineage(element).find(scrolls) ?? read(document, "scrollingElement");
}

/** How far the box that the wheel turns at a ref or a point is scrolled, and how far it can be. */
async function scrollPosition(place, isSideways) {
  await nextFrame();
  await nextFrame();
  const start = typeof place === "string" ? byRef(place) : hitAt(place.x, place.y);
  const scroller = scrollerOf(start, isSideways);
  const [edge, size] = isSideways ? ["Left", "Width"] : ["Top", "Height"];
  const range = read(scroller, `scroll${size}`) - read(scroller, `client${size}`);
  return { at: Math.round(read(scroller, `scroll${edge}`)), range };
}

offer({
  aim: onRef((target, options) => {
    const point = aim(target, options);
    guard?.stop.abort();
    // A point that was asked for is pressed whatever lies there.
    if (!point.problem && options.willPress) guardInput(target, !!options.offset);
    return point;
  }),
  middleOf: onRef(middleOf),
  bringIntoView: onRef((target) => bringIntoView(faceOf(target) ?? target)),
  leaveFrame,
  scrollPosition,
  windowSize: () => ({ x: innerWidth, y: innerHeight }),

  describePoint(x, y) {
    const hit = hitAt(x, y);
    return hit && describe(controlAround(hit) ?? hit);
  },

  /** Null if no such input was seen. */
  inputSeen(kind, isLast) {
    if (isLast || !guard?.[kind]) guard?.stop.abort();
    return guard?.[kind] ?? null;
  },
});
