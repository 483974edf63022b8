// Finds the elements that one step of a selector names. The daemon parses it, and chains the steps.

const WHOLE = 3;
/** The same but for spaces, which a tree puts between boxes, or for case. */
const NEARLY = 2;
const PART = 1;

const squeeze = (text) => text.replace(/\s+/g, "");
const hasPart = (text, part) => squeeze(text).toLowerCase().includes(squeeze(part).toLowerCase());

function rateText(text, wanted, exact) {
  if (tidy(text) === tidy(wanted)) return WHOLE;
  if (squeeze(text) === squeeze(wanted)) return NEARLY;
  return !exact && hasPart(text, wanted) ? PART : 0;
}

/** Returns a function that gives a node's text, hidden or not, and reads each node once. */
function textReader() {
  const known = new Map();
  return function textOf(node) {
    if (node instanceof Text) return node.data;
    if (!(node instanceof Element)) return "";
    if (isInput(node, "button", "submit", "reset")) return node.value;
    if (OPAQUE.has(tagOf(node)) && !(node instanceof HTMLSelectElement)) return "";
    if (!known.has(node)) known.set(node, childrenOf(node).map(textOf).join(""));
    return known.get(node);
  };
}

/** "host button" also finds a button in the host's shadow root. */
function matchesAcrossRoots(element, css) {
  if (call(element, "matches", css)) return true;
  if (call(element, "getRootNode") === document || /[,>+~("']/.test(css)) return false;
  const steps = css.split(/\s+/);
  if (!call(element, "matches", steps.pop())) return false;
  for (const outer of lineage(parentOf(element))) {
    if (steps.length && call(outer, "matches", steps.at(-1))) steps.pop();
  }
  return !steps.length;
}

function rateName(name, { text, operator }) {
  const [lower, wanted] = [name.toLowerCase(), tidy(text).toLowerCase()];
  if (operator === "=") return name === tidy(text) ? WHOLE : lower === wanted ? NEARLY : 0;
  return (operator === "^=" ? lower.startsWith(wanted) : lower.includes(wanted)) ? WHOLE : 0;
}

function rateRole(element, step, clickables) {
  if (step.value === "clickable" ? !clickables.has(element) : roleOf(element) !== step.value)
    return 0;
  if (step.text === null) return WHOLE;
  const { name, shown } = identify(element);
  return Math.max(rateName(name || "", step), shown ? rateName(shown, step) : 0);
}

function rater(step) {
  const { kind, value, text, exact } = step;
  const textOf = textReader();
  switch (kind) {
    case "css":
      return (element) =>
        matchesAcrossRoots(element, value) && (text === null || hasPart(textOf(element), text))
          ? WHOLE
          : 0;
    case "text":
      return (element) => rateText(textOf(element), value, exact);
    case "label":
      return (element) => rateText(labelOf(element), value, exact);
    case "placeholder":
      return (element) => rateText(attribute(element, "placeholder") ?? "", value, exact);
    case "testid":
      return (element) => (attribute(element, "data-testid") === value ? WHOLE : 0);
    case "ref":
      return (element) => (element === byRef(value) ? WHOLE : 0);
    default: {
      const root = read(document, "documentElement");
      const tokens = value === "clickable" ? new Reader(false).tokensOf(root) : [];
      const clickables = tokens.filter(({ role }) => role === "clickable");
      const elements = new Set(clickables.map(({ element }) => element));
      return (element) => rateRole(element, step, elements);
    }
  }
}

/** Text is in every element around the one that has it. */
function innermost(rated) {
  const outer = new Set();
  for (const { element } of rated) {
    for (let node = parentOf(element); node && !outer.has(node); node = parentOf(node)) {
      outer.add(node);
    }
  }
  return rated.filter(({ element }) => !outer.has(element));
}

function candidates(step, scopes) {
  if (!scopes)
    return step.kind === "ref" ? [byRef(step.value)].filter(Boolean) : elementsIn(document);
  // `button >> text=Save` means the button's own text too.
  const within = (scope) => (step.kind === "text" ? [scope] : []).concat(elementsIn(scope));
  return [...new Set(scopes.map(byRef).filter(Boolean).flatMap(within))];
}

/** The best matches below `scopes`, or in the whole document. */
function find(step, scopes, needsVisible) {
  const rate = rater(step);
  let rated = candidates(step, scopes)
    .map((element) => ({ element, rating: rate(element) }))
    .filter(({ rating }) => rating);
  const hasAny = rated.length > 0;
  if (step.kind === "text" || (step.kind === "css" && step.text !== null)) rated = innermost(rated);
  if (needsVisible) {
    rated = rated.filter(({ element }) => faceOf(element) || element instanceof HTMLAreaElement);
    // What no tree shows, such as a closed drawer's copy of a menu, gives way to what one does.
    const seen = rated.length > 1 ? rated.filter(({ element }) => isInTree(element)) : [];
    if (seen.length) rated = seen;
  }
  const rating = rated.reduce((best, other) => Math.max(best, other.rating), 0);
  const best = rated.filter((other) => other.rating === rating).map(({ element }) => element);
  const matches = best.map((element) => ({
    reference: refOf(element),
    inner: frameOfElement.get(element),
  }));
  return { rating, hasAny, matches, description: best.length === 1 ? describe(best[0]) : null };
}

function isInTree(element) {
  const face = faceOf(element) ?? element;
  const outer = viewAround(face);
  return !!outer && !!viewInside(face, getComputedStyle(face), outer)?.shows;
}

/** Tells it from others that look the same. */
function describeInPlace(ref) {
  const element = byRef(ref);
  if (!element) return `[ref=${ref}]`;
  const place = closest(element, "tr, li, form, section") ?? parentOf(element) ?? element;
  const words = wordsIn(new Reader(false).tokensOf(place));
  return `${describe(element)} in ${defuse(quote(shorten(words, 60)))}`;
}

offer({ find, describeInPlace });
