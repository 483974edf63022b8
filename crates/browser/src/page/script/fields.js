// Prepares fields for typing, and sets those that take no keys.

const TEXT_ROLES = ["textbox", "searchbox", "spinbutton", "combobox"];

/** The field that `element` is, labels, is a part of, or wraps. */
function fieldOf(element) {
  const editor = closest(element, ANY_EDITOR);
  // An editor's search box is a field of its own.
  const isOwnField = isField(element) && editor && isWidgetOf(editor, element);
  if (editor && isEditor(editor) && !isOwnField) return editor;
  const field = controlOf(element);
  if (isField(field) || isEditable(field) || roleOf(field) === "slider") return field;
  const inner = elementsIn(field).filter((other) => isField(other) || roleOf(other) === "textbox");
  const fields = new Set(inner.filter(hasBox).map(fieldOf));
  return fields.size === 1 ? [...fields][0] : field;
}

function announce(field) {
  for (const type of ["input", "change"]) {
    field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  }
}

function findOption(options, wanted) {
  const tests = [
    (option) => optionText(option) === tidy(wanted),
    (option) => option.value === wanted,
    (option) => optionText(option).toLowerCase() === tidy(wanted).toLowerCase(),
  ];
  return tests
    .values()
    .map((test) => options.find(test))
    .find(Boolean);
}

const findByValue = (options, wanted) =>
  options.find((option) => option.value === wanted) ?? findOption(options, wanted);

function choose(select, wanted, find = findOption) {
  if (!(select instanceof HTMLSelectElement)) {
    return refusal("is not a <select>; click it, then its option");
  }
  if (isDisabled(select)) return { problem: "is disabled" };
  const options = offeredOptions(select);
  const chosen = wanted.map((name) => find(options, name));
  if (chosen.includes(undefined)) return refusal(`has only these: ${optionsPart(select, false)}`);
  if (chosen.length > 1 && !select.multiple) return refusal("takes only one option");
  for (const option of select.options) option.selected = chosen.includes(option);
  announce(select);
  return { way: "set" };
}

/** Several options are written as a tree shows them, with commas, or one on each line. */
function chooseByText(select, text) {
  if (!select.multiple || findOption(offeredOptions(select), text)) return choose(select, [text]);
  return choose(select, text.split(text.includes("\n") ? "\n" : ",").filter(tidy));
}

/** Chrome drops or rounds a value that it does not take, so it is tried on a copy first. */
function setValue(input, text) {
  const copy = input.cloneNode();
  copy.value = text.trim();
  const isSame =
    input.type === "range"
      ? text.trim() && Number(copy.value) === Number(text)
      : input.type === "color"
        ? copy.value === text.trim().toLowerCase()
        : copy.value || !text;
  if (!isSame || copy.validity.rangeUnderflow || copy.validity.rangeOverflow) {
    return refusal(`does not take ${quote(text)}; it has ${limitsPart(input)}`);
  }
  input.focus();
  input.value = copy.value;
  announce(input);
  return { way: "set" };
}

function takeFocus(element) {
  call(element, "focus");
  return !!focused() && contains(focused(), element);
}

let typing;

/** Notes each field that our keys reach, as boxes for a code pass the focus on. */
function watchTyping(first) {
  typing?.stop.abort();
  const state = (typing = { stop: new AbortController(), fields: new Set([first]) });
  function hear(event) {
    const [first] = event.composedPath();
    const field = closedRoots.has(first) ? focused() : first;
    if (isField(field)) state.fields.add(field);
  }
  addEventListener("input", hear, { capture: true, signal: state.stop.signal });
}

/** Says in which `way` the text goes in, and does what can be done without keys. */
function prepareField(element, text) {
  const field = fieldOf(element);
  if (isInput(field, "file")) return refusal("takes files. Click it, with `files`");
  if (field instanceof HTMLSelectElement) return chooseByText(field, text);
  if (isDisabled(field) || (isField(field) && field.readOnly)) {
    return { problem: "is disabled or read-only" };
  }
  if (isInput(field, "range", ...FORMATS.keys())) return setValue(field, text);
  const isSlider =
    !isField(field) && !isEditable(field) && attribute(field, "aria-valuenow") !== null;
  const takesText = isEditable(field) || (isField(field) && TEXT_ROLES.includes(nativeRole(field)));
  if (!takesText && !isSlider && !isEditor(field)) {
    return refusal("is not a text field. If it opens a list, click it, then its option");
  }
  if (!takeFocus(isEditor(field) ? inputOfEditor(field) : field)) {
    return { problem: "does not take the focus" };
  }
  if (isEditor(field)) return { way: "paste", isMac: navigator.platform.startsWith("Mac") };
  if (isSlider) return { way: "arrows" };
  if (isField(field)) field.select();
  else getSelection().selectAllChildren(field);
  watchTyping(field);
  return { way: field.maxLength > 0 && field.maxLength < text.length ? "slowly" : "keys" };
}

/** What the fields that took our keys now hold. Null if the page has taken them away. */
function typed() {
  typing?.stop.abort();
  const fields = [...(typing?.fields ?? [])];
  if (!fields.length || !fields.every((field) => read(field, "isConnected"))) return null;
  const values = fields.map((field) => (isField(field) ? field.value : read(field, "innerText")));
  return { value: values.join(""), isSecret: isPassword(fields[0]) };
}

/** An editor indents and closes brackets for keys, but takes a paste as it is. */
function clipboardEvent(type, text) {
  const clipboardData = new DataTransfer();
  if (text !== undefined) clipboardData.setData("text/plain", text);
  const options = { clipboardData, bubbles: true, cancelable: true, composed: true };
  focused()?.dispatchEvent(new ClipboardEvent(type, options));
  return clipboardData.getData("text/plain");
}

/** CodeMirror 5 puts its selection in its text area, for Chrome to copy. */
const selectedCode = () => clipboardEvent("copy") || (focused()?.value ?? "");

offer({
  prepareField: onRef(prepareField),
  choose: onRef((element, wanted) => choose(fieldOf(element), wanted, findByValue)),
  typed,
  nextFrame,
  // A box that is full may be about to pass the focus on.
  afterKey: async () =>
    void (focused()?.value?.length >= focused()?.maxLength && (await calm(100))),
  paste: (text) => void clipboardEvent("paste", text),
  selectedCode,
  /** A paste changes this even if it changes no text, as it ends the selection. */
  editorState: onRef((element) => [drawnCode(fieldOf(element)), selectedCode()]),
  sliderValue: onRef((element) => Number(attribute(fieldOf(element), "aria-valuenow"))),
  fileInput(ref) {
    const input = byRef(ref) && controlOf(byRef(ref));
    return isInput(input, "file") ? input : null;
  },
  checkFiles: onRef((element, count) => {
    const input = controlOf(element);
    if (isDisabled(input)) return refusal("is disabled");
    return count > 1 && !input.multiple ? refusal("takes only one file") : {};
  }),
});
