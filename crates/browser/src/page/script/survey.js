// What the DOM does not tell when asked, and the daemon does: where the closed shadow roots are,
// which elements listen for the pointer, and which frame an <iframe> holds.

/** Each part of the page costs the daemon a few calls. With more parts, it surveys the whole. */
const MAX_PARTS = 30;
/** So that a page which is not read again is not kept from freeing its elements. */
const MAX_UNSURVEYED = 2000;

/** The elements that have been added since the last survey began, or else the document. */
let unsurveyed = new Set([document]);
/** The parts of the page that a survey has begun on. They are taken up again if it is given up. */
let parts = [];

function noteUnsurveyed(node) {
  if (node === document || unsurveyed.size >= MAX_UNSURVEYED) unsurveyed = new Set([document]);
  else if (!unsurveyed.has(document)) unsurveyed.add(node);
}

const awaitingSurvey = () => [...unsurveyed, ...parts].filter((node) => read(node, "isConnected"));
const needsSurvey = () => awaitingSurvey().length > 0;

/** Returns the parts. For the whole, that is the document, and then all of it that can show. */
function beginSurvey(isWhole) {
  observe(document);
  parts = outermost([...new Set(awaitingSurvey())]);
  if (isWhole || parts.includes(document) || parts.length > MAX_PARTS) parts = [document];
  unsurveyed = new Set();
  return parts[0] === document ? [document, ...all(document, ":root > :not(head)")] : parts;
}

function meetClosedRoots(_ids, ...roots) {
  // Our own badge is no part of the page.
  for (const root of roots.filter(({ host }) => tagOf(host) !== "repld-pin")) {
    if (!closedRoots.has(root.host)) searched.delete(document);
    closedRoots.set(root.host, root);
  }
}

/** Those in the parts that are being surveyed. Each has listeners of its own. */
function shadowRoots() {
  const hosts = parts.flatMap((part) => elementsIn(part, [part]));
  const roots = hosts.map(shadowOf).filter(Boolean);
  for (const root of roots) observe(root);
  return roots;
}

/** By Chrome's id of each. */
let listeners = new Map();
let listening = new WeakSet();

/** Takes the ids of the nodes that listen for the pointer, and returns those that are new. */
function endSurvey(ids, isWhole) {
  watch.stirs += parts.length;
  parts = [];
  const known = (id) => listeners.get(id)?.deref();
  const unknown = [...new Set(ids)].filter((id) => !known(id));
  if (isWhole) {
    listeners = new Map(ids.filter(known).map((id) => [id, listeners.get(id)]));
    listening = new WeakSet(ids.map(known).filter(Boolean));
  }
  return unknown;
}

function meetListeners(ids, ...nodes) {
  watch.stirs += 1;
  for (const [index, node] of nodes.entries()) {
    listeners.set(ids[index], new WeakRef(node));
    listening.add(node);
  }
}

const frameOfElement = new WeakMap();
const elementOfFrame = new Map();

function meetFrame(id, element) {
  watch.stirs += 1;
  frameOfElement.set(element, id);
  elementOfFrame.set(id, new WeakRef(element));
}

offer({
  beginSurvey,
  meetClosedRoots,
  shadowRoots,
  endSurvey,
  meetListeners,
  meetFrame,
  unknownFrames: (ids) => ids.filter((id) => !elementOfFrame.has(id)),
});
