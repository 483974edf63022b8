// What a control holds, what it takes, and the state that it is in.

/** A tree of the whole page lists this many options of a <select>. */
const FEW_OPTIONS = 25;

/** The inputs that are set and not typed into, with the form of each one's value. */
const FORMATS = new Map([
  ["date", "YYYY-MM-DD"],
  ["time", "HH:MM"],
  ["datetime-local", "YYYY-MM-DDTHH:MM"],
  ["month", "YYYY-MM"],
  ["week", "YYYY-Www"],
  ["color", "#rrggbb"],
]);

const quote = JSON.stringify;
const isGauge = (element) => ["progress", "meter"].includes(tagOf(element));
const offeredOptions = (list) => [...list.options].filter((option) => !isDisabled(option));
const optionText = (option) => tidy(option.label || option.text) || option.value;

/** An editor draws only the lines that are in view, and may reuse them out of order. */
function drawnCode(editor) {
  const css = EDITORS.get(classesOf(editor).find((name) => EDITORS.has(name)));
  const lines = all(editor, css).map((line) => ({ line, top: boxOf(line).top }));
  return lines
    .sort((one, other) => one.top - other.top)
    .map(({ line }) => line.textContent.replaceAll("\u00a0", " ").replaceAll("\u200b", ""))
    .join("\n");
}

function fieldValue(field) {
  if (field instanceof HTMLSelectElement)
    return [...field.selectedOptions].map(optionText).join(", ");
  if (isInput(field, "file")) return [...field.files].map((file) => file.name).join(", ");
  const hasNone = isInput(field, "checkbox", "radio", "button", "submit", "reset", "image");
  return hasNone ? "" : field.value;
}

const isTextField = (element) =>
  tagOf(element) === "textarea" ||
  (tagOf(element) === "input" && ["text", "search", "hidden"].includes(element.type));
const namedValues = (field) =>
  [field.name, field.id].filter((name) => name && field.value).map((name) => [name, field.value]);

/** Text fields that were described since the last outline. The daemon masks some by their names. */
const describedFields = new Set();

function takeDescribedFields() {
  const fields = [...describedFields].flatMap(namedValues);
  describedFields.clear();
  return fields;
}

function valuePart(element) {
  if (isTextField(element)) describedFields.add(element);
  if (isPassword(element)) return element.value && "= (hidden)";
  if (isEditor(element)) return `code-in-view = ${quote(drawnCode(element))}`;
  let value = attribute(element, "aria-valuetext") ?? attribute(element, "aria-valuenow");
  if (isField(element)) value = fieldValue(element);
  else if (isEditable(element)) value = read(element, "innerText").trim();
  else if (isGauge(element)) value = attribute(element, "value");
  return value && `= ${quote(value)}`;
}

function optionsPart(element, listsAll) {
  const isSelect = element instanceof HTMLSelectElement;
  const list = isSelect ? element : element instanceof HTMLInputElement && element.list;
  if (!list) return "";
  const names = offeredOptions(list).map(isSelect ? optionText : (option) => option.value);
  const listed = listsAll ? names : names.slice(0, FEW_OPTIONS);
  const more = names.length - listed.length;
  const rest = more ? ` and ${more} more (give this ref as the tree's selector)` : "";
  return `options=${quote(listed)}${rest}`;
}

/** The format, the range and the step of the values that it takes. */
function limitsPart(element) {
  const isNative = element instanceof HTMLInputElement;
  const defaults = isInput(element, "range") ? { min: 0, max: 100 } : {};
  const [min, max] = ["min", "max"].map((end) =>
    isGauge(element)
      ? (element[end] ?? 0)
      : attribute(element, isNative ? end : `aria-value${end}`) || (defaults[end] ?? ""),
  );
  const format = isNative && FORMATS.get(element.type);
  const step = isNative && element.step;
  const parts = [
    format && `format=${format}`,
    `${min}${max}` && `range=${min}..${max}`,
    step && `step=${step}`,
  ];
  return parts.filter(Boolean).join(" ");
}

const CHOSEN_CLASS = /(^|[\s_-])(active|selected)(\s|$)/;

function stateWords(element) {
  const is = (state) => attribute(element, `aria-${state}`) === "true";
  const isBox = isInput(element, "checkbox", "radio");
  const parent = parentOf(element);
  const opensDetails = tagOf(element) === "summary" && parent instanceof HTMLDetailsElement;
  const states = {
    checked: isBox ? element.checked : is("checked"),
    mixed: isBox ? element.indeterminate : attribute(element, "aria-checked") === "mixed",
    selected: is("selected"),
    // Many pages mark the chosen item by its class alone.
    active: !is("selected") && CHOSEN_CLASS.test(attribute(element, "class") ?? ""),
    expanded: opensDetails ? parent.open : is("expanded"),
    pressed: is("pressed"),
    multiple: isField(element) && element.multiple,
    required: isField(element) && element.required,
    invalid: is("invalid"),
    readonly: isField(element) && element.readOnly,
    disabled: isDisabled(element),
  };
  return Object.keys(states).filter((state) => states[state]);
}

/** All that a tree says of a control between its name and its ref. */
const detailsOf = (element, listsAll) => [
  valuePart(element),
  ...stateWords(element),
  limitsPart(element),
  optionsPart(element, listsAll),
];
