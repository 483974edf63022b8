// Keeps the last reading of the whole page, for as long as the page gives no sign of a change.

let kept;

/** A script can set what a field holds with no event and no change to the DOM. */
function stateOf(fields) {
  const held = fields.map((field) => [fieldValue(field), field.checked, field.indeterminate]);
  return JSON.stringify([watch.changes, watch.stirs, innerWidth, innerHeight, location.hash, held]);
}

const KEYFRAME_TIMING = ["offset", "computedOffset", "easing", "composite"];

/** Whether an animation may be changing what a tree would show. */
function isInMotion() {
  const matters = (property) => !KEYFRAME_TIMING.includes(property) && !TINT.test(property);
  return call(document, "getAnimations").some(
    ({ playState, effect }) =>
      playState === "running" && effect.getKeyframes().flatMap(Object.keys).some(matters),
  );
}

/** Sets the tokens as lines, and keeps those. */
function keepLines(tokens) {
  const lines = setLines(tokens);
  const fields = tokens.map((token) => token.element).filter(isField);
  kept = isInMotion() ? undefined : { lines, fields, state: stateOf(fields) };
  return lines;
}

function forgetLines() {
  kept = undefined;
}

const keptLines = () => kept && kept.state === stateOf(kept.fields) && !isInMotion() && kept.lines;
