// Keeps the end of the timeline in view while the reader is there, and their place when not.

import { byId, holdsSelection } from "./dom.js";

/** Coming down this near to the end, in pixels, counts as reaching it. */
const SLACK = 40;
const ROUNDING = 1;

const scroller = byId("scroller");
const timeline = byId("timeline");
let isAtEnd = true;
let lastTop = 0;

export function isFollowing() {
  return isAtEnd;
}

/** @param {boolean} wanted */
export function setFollowing(wanted) {
  isAtEnd = wanted;
  byId("latest").hidden = wanted;
  scroller.classList.toggle("following", wanted);
  if (wanted) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

/** The reader is selecting, or typing in a search. */
function isHeld() {
  return holdsSelection(timeline) || timeline.querySelector("input:focus") !== null;
}

function review() {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  const distance = scrollHeight - scrollTop - clientHeight;
  // Only moving up leaves the end. Content that grows does not.
  const hasLeft = scrollTop < lastTop && distance > ROUNDING;
  const hasArrived = distance <= (scrollTop > lastTop ? SLACK : ROUNDING);
  setFollowing(!isHeld() && !hasLeft && (isAtEnd || hasArrived));
}

/**
 * Browsers keep the place by themselves, but not all do, nor any at the very top.
 * @param {() => void} change
 */
export function keepPlace(change) {
  review();
  const anchor = isAtEnd ? undefined : firstInView();
  const top = anchor?.getBoundingClientRect().top ?? 0;
  change();
  const moved = anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0;
  if (Math.abs(moved) >= 1) scroller.scrollTop += moved;
  setFollowing(isAtEnd);
}

function firstInView() {
  const edge = scroller.getBoundingClientRect().top;
  const entries = timeline.children;
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (entries[middle].getBoundingClientRect().top < edge) low = middle + 1;
    else high = middle;
  }
  // One that starts above the view stands in only if it fills it.
  const next = entries[low]?.id === "earlier" ? entries[low + 1] : entries[low];
  const isInView = next?.getBoundingClientRect().top < edge + scroller.clientHeight;
  return isInView ? next : entries[low - 1];
}

const sizes = new ResizeObserver(review);
sizes.observe(timeline);
sizes.observe(scroller);
scroller.addEventListener("scroll", review, { passive: true });
document.addEventListener("selectionchange", review);
timeline.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest(".unfolds")) setFollowing(false);
});
byId("latest").onclick = () => {
  getSelection()?.removeAllRanges();
  setFollowing(true);
};
