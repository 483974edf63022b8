// What an element is, and what it is called.

const INPUT_ROLES = new Map([
  ...["button", "submit", "reset", "image"].map((type) => [type, "button"]),
  ...["file", "checkbox", "radio"].map((type) => [type, type]),
  ["range", "slider"],
  ["number", "spinbutton"],
  ["search", "searchbox"],
]);
const TAG_ROLES = new Map([
  ...["button", "option", "img", "main", "form", "dialog", "table"].map((tag) => [tag, tag]),
  ...["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, "heading"]),
  ["summary", "button"],
  ["textarea", "textbox"],
  ["nav", "navigation"],
  ["tr", "row"],
  ["td", "cell"],
  ["th", "columnheader"],
  ["ul", "list"],
  ["ol", "list"],
  ["li", "listitem"],
  ["progress", "progressbar"],
  ["meter", "meter"],
]);
const CONTROLS = new Set(
  `button link textbox searchbox checkbox radio combobox listbox slider spinbutton switch tab file
   menuitem menuitemcheckbox menuitemradio option treeitem`.split(/\s+/),
);

/** Monaco, CodeMirror 5 and 6, and Ace: the class of each one's root, and what its lines match. */
const EDITORS = new Map([
  ["monaco-editor", ".view-line"],
  ["CodeMirror", ".CodeMirror-code .CodeMirror-line"],
  ["cm-editor", ".cm-line"],
  ["ace_editor", ".ace_line"],
]);
const ANY_EDITOR = [...EDITORS.keys()].map((name) => `div.${name}, pre.${name}`).join();
const EDITOR_INPUT = ".native-edit-context, .cm-content, [contenteditable=true], textarea";

/** The part of an editor that takes the keys. Its search box may come first in the document. */
const inputOfEditor = (editor) =>
  editor.querySelector(".native-edit-context, .inputarea") ?? editor.querySelector(EDITOR_INPUT);

/** Whether a control in an editor is one of its own, such as its search box. */
const isWidgetOf = (editor, element) =>
  element !== inputOfEditor(editor) && isInSight(element) && !attribute(element, "aria-hidden");

const isEditor = (element) => call(element, "matches", ANY_EDITOR) && !!inputOfEditor(element);

function nativeRole(element) {
  const tag = tagOf(element);
  if (element instanceof HTMLInputElement) return INPUT_ROLES.get(element.type) ?? "textbox";
  if (element instanceof HTMLSelectElement) {
    return element.multiple || element.size > 1 ? "listbox" : "combobox";
  }
  if (tag === "a" || tag === "area") {
    return (attribute(element, "href") ?? attribute(element, "xlink:href")) === null
      ? undefined
      : "link";
  }
  const isEditingHost = attribute(element, "contenteditable") !== null && isEditable(element);
  if (isEditingHost || ((tag === "div" || tag === "pre") && isEditor(element))) return "textbox";
  return TAG_ROLES.get(tag);
}

/** A control stays one, whatever other role it is given. */
function roleOf(element) {
  const native = nativeRole(element);
  const given = attribute(element, "role")?.match(/[a-z]+/)?.[0];
  if (!given || native === "file") return native;
  return CONTROLS.has(native) && !CONTROLS.has(given) ? native : given;
}

/** The text that a screen reader gives for a part of a name. */
function spokenText(node, named) {
  if (node instanceof Text) return node.data;
  if (!(node instanceof Element) || node === named) return "";
  if (node instanceof SVGTitleElement) return node.textContent;
  const { display, visibility } = getComputedStyle(node);
  if (OPAQUE.has(tagOf(node)) || display === "none" || visibility !== "visible") return "";
  const own = attribute(node, "aria-label") ?? attribute(node, "alt");
  const text = own ?? spokenContent(node, named);
  return own === null && display === "inline" ? text : ` ${text} `;
}

const spokenContent = (element, named) =>
  childrenOf(element)
    .map((child) => spokenText(child, named))
    .join("");

/** The name that markup gives it from outside its content. */
function labelOf(element) {
  const wordsOf = (labels) => tidy(labels.map((label) => spokenContent(label, element)).join(" "));
  const ids = attribute(element, "aria-labelledby")?.split(/\s+/) ?? [];
  const cited = ids.map((id) => call(call(element, "getRootNode"), "getElementById", id));
  return (
    wordsOf(cited.filter(Boolean)) ||
    tidy(attribute(element, "aria-label")) ||
    wordsOf(labelsOf(element))
  );
}

/** The words that a style sheet puts before or after it. An icon font's glyph is not a word. */
function generatedText(element) {
  const texts = ["::before", "::after"].map((part) => {
    const { content, display } = getComputedStyle(element, part);
    const quoted = display === "none" ? undefined : content.match(/^"((?:[^"\\]|\\.)*)"/)?.[1];
    return quoted?.replace(/\\[\da-f]+ ?|\p{Co}/gu, " ").replace(/\\(.)/g, "$1");
  });
  return tidy(texts.join(" "));
}

const ICON_CLASS = /^(?:fa|bi|mdi|octicon|codicon|glyphicon|lucide|(?:\w+-)*icon)-+(.+)/;
const ICON_STYLE = /^(solid|regular|light|brands|fw|lg|sm|xs|\dx|button|only|wrapper|container)$/;

const fileStem = (url) =>
  /^(data|blob):/.test(url) ? undefined : url?.match(/([^/?#]+?)(\.\w+)?\/?([?#].*)?$/)?.[1];
const classesOf = (element) => tidy(attribute(element, "class")).split(" ");

/** Those that come and go would change an element's name whenever the pointer passes. */
const lastingClasses = (element) =>
  classesOf(element).filter((name) => !/hover|focus|active|selected|state/.test(name));

function iconName(element) {
  const named = classesOf(element).map((name) => name.match(ICON_CLASS)?.[1]);
  return (
    ["aria-label", "alt", "title"].map((name) => attribute(element, name)).find(Boolean) ||
    (element instanceof SVGTitleElement && element.textContent) ||
    attribute(element, "data-icon") ||
    named.find((name) => name && !ICON_STYLE.test(name)) ||
    (element instanceof SVGUseElement && element.href.baseVal.split("#").at(-1)) ||
    (element instanceof HTMLImageElement && fileStem(attribute(element, "src")))
  );
}

/** A shape or a swatch is known by its colour. */
function colourOf(element) {
  if (element instanceof SVGGeometryElement) {
    return attribute(element, "fill") ?? getComputedStyle(element).fill;
  }
  return read(element, "style")?.backgroundColor;
}

/** For an element that has no proper name: what its author's markup suggests. */
function guessName(element) {
  const parts = [element, ...all(element, "*").slice(0, 10)];
  const icon = parts.values().map(iconName).find(Boolean);
  const own = ["data-testid", "name", "id"].map((name) => attribute(element, name)).find(Boolean);
  const place = fileStem(attribute(element, "href"));
  const kind = element instanceof SVGElement ? tagOf(element) : lastingClasses(element).join(" ");
  const guess = icon || parts.values().map(generatedText).find(Boolean) || own || place || kind;
  return shorten(tidy(`${guess || tagOf(element)} ${colourOf(element) ?? ""}`), 60);
}

const NAMING_ATTRIBUTES = [
  "alt",
  "placeholder",
  "aria-placeholder",
  "title",
  "data-tooltip",
  "data-tooltip-content",
  "data-original-title",
  "data-bs-title",
];

/** For an element that has neither a label nor text that shows. */
function lastResortName(element) {
  const holdsValue = isField(element) || isEditable(element);
  if (
    isInput(element, "submit", "reset", "button") &&
    (element.value || element.type !== "button")
  ) {
    return tidy(element.value) || (element.type === "submit" ? "Submit" : "Reset");
  }
  const given = NAMING_ATTRIBUTES.map((name) => tidy(attribute(element, name))).find(Boolean);
  // Text that is hidden in a real control is meant as its name.
  const spoken = CONTROLS.has(roleOf(element)) && !holdsValue && tidy(spokenContent(element));
  if (!holdsValue) return spoken || given || guessName(element);
  if (isInput(element, "radio", "checkbox") && element.value !== "on")
    return given || element.value;
  return given || attribute(element, "name") || attribute(element, "id") || "";
}
