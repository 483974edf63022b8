// Decides what a person can see, on the way down the page.
//
// A view is what an element hands to its children: whether they are transparent or clipped away,
// how far the boxes around them are scrolled, and the pointer's shape.

const TOP_VIEW = { isTransparent: false, clippedBy: null, left: 0, top: 0, cursor: "auto" };

const isFadingIn = (element) =>
  call(element, "getAnimations").some(({ effect, playState }) => {
    const last = effect.getKeyframes().at(-1);
    return playState === "running" && last?.opacity > 0;
  });

/** For a positioned element: it lies where no scrolling leads, or is shrunk to nothing. */
function isOutOfReach(element, style, view) {
  if (isClippedAway(style.clip, style.clipPath)) return true;
  const box = boxOf(element);
  // Its children may be anywhere.
  if (!box.width || !box.height) return !box.width && read(element, "offsetWidth") > 0;
  if (style.position === "fixed" && !read(element, "offsetParent")) {
    return box.right <= 0 || box.bottom <= 0 || box.left >= innerWidth || box.top >= innerHeight;
  }
  const isOffLeft = box.right + scrollX + view.left <= 0 && style.direction === "ltr";
  return isOffLeft || (view.top >= 0 && box.bottom + scrollY + view.top <= 0);
}

/** Spares a look at the box of each of the many relative elements that stay where they are. */
const isPushedAway = (style) => parseFloat(style.left) < -500 || parseFloat(style.top) < -500;

/** Its style leaves nothing of it, nor of anything in it. */
function isErased(element, style) {
  if (style.display === "contents") return false;
  if (isClippedAway("", style.clipPath)) return true;
  if (style.transform === "none" && style.scale === "none") return false;
  const { width, height } = boxOf(element);
  return (
    (!width && read(element, "offsetWidth") > 0) || (!height && read(element, "offsetHeight") > 0)
  );
}

/** A positioned element is not clipped by the boxes between it and its containing block. */
function escapes(element, clipper) {
  const anchor = read(element, "offsetParent");
  return !anchor || !contains(clipper, anchor);
}

/** Notes in `view` what a box that does not let its content overflow does to that content. */
function clip(element, style, view) {
  // Their overflow is the window's.
  if (["html", "body"].includes(tagOf(element))) return;
  const { width, height } = boxOf(element);
  const isShut = (side, overflow) => side <= 1 && overflow !== "visible";
  if (isShut(width, style.overflowX) || isShut(height, style.overflowY)) view.clippedBy = element;
  view.left += read(element, "scrollLeft");
  // A list that grows upwards has its start above its box.
  view.top =
    style.flexDirection === "column-reverse" ? -Infinity : view.top + read(element, "scrollTop");
  view.scrolls =
    ["auto", "scroll"].includes(style.overflowY) &&
    read(element, "scrollHeight") > read(element, "clientHeight") + 20;
}

/** The view inside `element`, or null if neither it nor anything in it can be seen. */
function viewInside(element, style, outer) {
  const { display, position } = style;
  if (display === "none" || isErased(element, style)) return null;
  const view = { ...outer, display, cursor: style.cursor, scrolls: false, spaces: null };
  if (position === "absolute" || position === "fixed") {
    if (isOutOfReach(element, style, outer)) return null;
    if (view.clippedBy && escapes(element, view.clippedBy)) view.clippedBy = null;
  }
  if (position === "relative" && isPushedAway(style) && isOutOfReach(element, style, outer)) {
    return null;
  }
  if (display !== "inline" && display !== "contents" && style.overflow !== "visible") {
    clip(element, style, view);
  }
  // A transparent field lies over a styled copy of itself, and is what takes the input.
  const isClear = style.opacity === "0" || style.filter.includes("opacity(0)");
  if (isClear && !isField(element) && !isFadingIn(element)) view.isTransparent = true;
  view.shows = style.visibility === "visible" && !view.isTransparent && !view.clippedBy;
  return view;
}

function drawnChildren(element, style) {
  if (OPAQUE.has(tagOf(element)) || style.contentVisibility === "hidden") return [];
  const children = childrenOf(element);
  if (!(element instanceof HTMLDetailsElement) || element.open) return children;
  return children.filter((child) => tagOf(child) === "summary").slice(0, 1);
}

/** The view that `element` gets from those around it, or null if they hide it. */
function viewAround(element) {
  let view = TOP_VIEW;
  for (const outer of [...lineage(parentOf(element))].reverse()) {
    view &&= viewInside(outer, getComputedStyle(outer), view);
  }
  return view;
}
