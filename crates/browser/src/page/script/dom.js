// Reads the DOM in ways that a page cannot mislead.
//
// The files of this folder are the body of one function. It runs in an isolated world of each
// frame, where the page's scripts can neither see it nor replace what it calls. Markup can still
// interfere: a field named "children" hides that property of its form, and an image can do the same
// to the document. So a node that may be either is read only through `read` and `call`.

globalThis.repld = {};

/** Lets the daemon call these functions. */
const offer = (functions) => Object.assign(repld, functions);

const read = (node, property) =>
  node instanceof HTMLFormElement || node === document
    ? Reflect.get(Object.getPrototypeOf(node), property, node)
    : node[property];
const call = (node, method, ...values) => read(node, method).apply(node, values);

const tagOf = (node) => read(node, "localName");
const attribute = (element, name) => Element.prototype.getAttribute.call(element, name);
const boxOf = (element) => call(element, "getBoundingClientRect");
const closest = (element, css) => call(element, "closest", css);
const all = (root, css) => [...call(root, "querySelectorAll", css)];
const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** Elements whose children are not drawn as content. */
const OPAQUE = new Set(
  `script style noscript template head title desc metadata defs symbol clipPath mask marker pattern
   textarea select datalist iframe frame canvas video audio progress meter`.split(/\s+/),
);

/** By their hosts. No script can find a closed shadow root, so the daemon tells of them. */
const closedRoots = new WeakMap();
const shadowOf = (element) => read(element, "shadowRoot") ?? closedRoots.get(element);

function slotOf(node) {
  const closed = closedRoots.get(read(node, "parentNode"));
  if (!closed) return read(node, "assignedSlot");
  return all(closed, "slot").find((slot) => slot.assignedNodes().includes(node));
}

/** As it is drawn: through slots and shadow roots. */
function parentOf(node) {
  const parent = slotOf(node) ?? read(node, "parentNode");
  return parent instanceof ShadowRoot ? parent.host : parent instanceof Element ? parent : null;
}

/** As they are drawn: through slots and shadow roots. */
function childrenOf(element) {
  const slotted = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  if (slotted.length) return slotted;
  const children = [];
  let child = read(shadowOf(element) ?? element, "firstChild");
  for (; child; child = read(child, "nextSibling")) children.push(child);
  return children;
}

/** The node, and then each element around it. */
function* lineage(node) {
  for (; node; node = parentOf(node)) yield node;
}

const contains = (outer, node) => lineage(node).some((other) => other === outer);

/** Those that are in none of the others. */
function outermost(elements) {
  const chosen = new Set(elements);
  return elements.filter((element) => !lineage(parentOf(element)).some((up) => chosen.has(up)));
}

/** All below `root`, shadow roots included. */
function elementsIn(root, found = []) {
  const shadow = shadowOf(root);
  if (shadow) elementsIn(shadow, found);
  for (const element of call(root, "querySelectorAll", "*")) {
    found.push(element);
    const inner = shadowOf(element);
    if (inner) elementsIn(inner, found);
  }
  return found;
}

function focused() {
  let element = read(document, "activeElement");
  while (element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
  return element === read(document, "body") ? null : element;
}

const isField = (element) =>
  element instanceof HTMLInputElement ||
  element instanceof HTMLTextAreaElement ||
  element instanceof HTMLSelectElement;
const isInput = (element, ...types) =>
  element instanceof HTMLInputElement && types.includes(element.type);
const isEditable = (element) => read(element, "isContentEditable") === true;
const isDisabled = (element) =>
  call(element, "matches", ":disabled") ||
  !!closest(element, "[aria-disabled=true]") ||
  getComputedStyle(element).interactivity === "inert";
/** It shows dots for what it holds, by its type or by its style. */
const isPassword = (element) =>
  isInput(element, "password") ||
  (isField(element) && getComputedStyle(element).webkitTextSecurity !== "none");
const labelsOf = (element) => [...(read(element, "labels") ?? [])];
const controlOf = (element) => (element instanceof HTMLLabelElement && element.control) || element;

function hasBox(element) {
  const { width, height } = boxOf(element);
  // A straight line of a drawing has only one side.
  const hasSize = element instanceof SVGElement ? width + height > 0 : width > 0 && height > 0;
  return hasSize && call(element, "checkVisibility", { visibilityProperty: true });
}

/** Not shrunk to a dot or moved off the page, as an input is when a styled one stands for it. */
function isInSight(element) {
  if (!hasBox(element)) return false;
  const box = boxOf(element);
  const { clip, clipPath, left } = getComputedStyle(element);
  return box.width + box.height > 4 && !isClippedAway(clip, clipPath) && !(parseFloat(left) < -900);
}

const isClippedAway = (clip, clipPath) =>
  /^rect\(([01]px,? ?){4}\)$/.test(clip) || /^inset\((50|100)%\)$/.test(clipPath);

/** What a person points at to reach the element: itself, its label, or a child that overflows. */
function faceOf(element) {
  const labels = labelsOf(element);
  if (labels.length) {
    if (isInSight(element)) return element;
    const isStyled = isInput(element, "checkbox", "radio", "file");
    return (isStyled && labels.find(hasBox)) || (hasBox(element) ? element : undefined);
  }
  if (hasBox(element)) return element;
  const { display, overflow } = getComputedStyle(element);
  return display !== "none" && overflow === "visible" ? all(element, "*").find(hasBox) : undefined;
}

const elementOfRef = new Map();
const refOfElement = new WeakMap();

/** `world` numbers this document, so a ref can never name an element of another one. */
function refOf(element) {
  if (!refOfElement.has(element)) {
    const ref = `${world}e${elementOfRef.size + 1}`;
    refOfElement.set(element, ref);
    elementOfRef.set(ref, new WeakRef(element));
  }
  return refOfElement.get(element);
}

function byRef(ref) {
  const element = elementOfRef.get(ref)?.deref();
  return element && read(element, "isConnected") ? element : undefined;
}

/** Makes a function of an element take a ref. */
const onRef =
  (act) =>
  (ref, ...rest) =>
    byRef(ref) ? act(byRef(ref), ...rest) : { problem: "has left the page" };

/** A problem that waiting will not mend. */
const refusal = (problem) => ({ problem, final: true });
