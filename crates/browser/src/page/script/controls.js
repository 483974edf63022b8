// Turns an element and the tokens of its content into a control.

/** Longer content follows its control, and is not its name. */
const LONGEST_NAME = 200;
const INVITING_CURSOR = /^(pointer|grab|move|zoom-in|\w+-resize)$/;

/** How sure it is that an element which is no control takes clicks: "sure", "maybe" or not. */
function clickability(element, view, outer) {
  const isSure =
    (view.cursor !== outer.cursor && INVITING_CURSOR.test(view.cursor)) ||
    attribute(element, "onclick") !== null ||
    attribute(element, "draggable") === "true";
  // A list, or the box around it, listens on behalf of its items.
  const hearers = tagOf(element) === "li" ? [...lineage(element).take(3)] : [element];
  const listens = hearers.some((node) => listening.has(node) && tagOf(node) !== "body");
  const isLikely = isSure || listens || /^\d/.test(attribute(element, "tabindex"));
  if (!isLikely || controlOf(element) !== element) return undefined;
  if (["html", "body"].includes(tagOf(element))) return undefined;
  return isSure ? "sure" : "maybe";
}

function sizeOf(element) {
  const { width, height } = boxOf(element);
  return `${Math.round(width)}x${Math.round(height)}`;
}

function areasOf(image) {
  const name = image instanceof HTMLImageElement && image.useMap.slice(1);
  return name ? all(document, `map[name="${CSS.escape(name)}"] area[href]`) : [];
}

class Controls {
  #listsAll;

  /** With `listsAll`, no option of a <select> is left out. */
  constructor(listsAll) {
    this.#listsAll = listsAll;
  }

  /** `shown` is text that it shows, and that its name does not have. */
  token(element, role, name, shown) {
    const words = [name, shown].filter(Boolean).map((text) => quote(text));
    const text = bracket([role, ...words, ...detailsOf(element, this.#listsAll)], element);
    return { kind: "control", element, role, name, shown, text };
  }

  #field(field) {
    return this.token(field, roleOf(field), labelOf(field) || lastResortName(field));
  }

  control(element, role, content) {
    if (isField(element)) return faceOf(element) === element ? [this.#field(element)] : [];
    if (role === "textbox" && isEditor(element)) return this.#editor(element, content);
    if (content.every(isBlank) && !faceOf(element)) return [];
    const label = labelOf(element);
    const inner = content.filter(isControl);
    const own = textIn(content);
    // A part of a control that listens for itself is still just that control.
    if (inner.length === 1 && inner[0].role === "clickable" && !own && role !== "listbox") {
      const name = textIn(inner[0].content ?? []) || tidy(attribute(element, "title"));
      if (inner[0].content) return [this.token(element, role, label || name || inner[0].name)];
    }
    const isSimple = !inner.length && !content.some((token) => token.kind === "frame");
    if (!isSimple || own.length > LONGEST_NAME) return this.#composite(element, role, content);
    // A count or a sign says less than its tooltip.
    const tip = !/\p{L}/u.test(own) && own && tidy(attribute(element, "title"));
    const name = label || tip || own || lastResortName(element);
    const addsWords = tip ? name !== own : /[\p{L}\p{N}]/u.test(own) && !name.includes(own);
    return [{ ...this.token(element, role, name, addsWords && own), content }];
  }

  #editor(editor, content) {
    const isWidget = ({ element, role }) => CONTROLS.has(role) && isWidgetOf(editor, element);
    const name = labelOf(editor) || labelOf(inputOfEditor(editor));
    return [this.token(editor, "textbox", name), ...content.filter(isWidget)];
  }

  /** The words before its first inner control are its name, and the rest follows it. */
  #composite(element, role, content) {
    const label = labelOf(element);
    const end = content.findIndex(({ kind }) => ["control", "open", "frame"].includes(kind));
    const lead = textIn(content.slice(0, Math.max(end, 0)));
    if (!label && lead && lead.length <= LONGEST_NAME) {
      return [this.token(element, role, lead), ...compact(content.slice(end))];
    }
    const name =
      label || (role === "listbox" ? "" : shorten(textIn(content) || wordsIn(content), 40));
    return [this.token(element, role, name), ...compact(content)];
  }

  clickable(element, role, clicks, content) {
    const text = textIn(content);
    const inner = content.filter(isControl);
    // It adds nothing to the controls in it.
    if (inner.length && !text) return content;
    // A panel listens on behalf of what is in it.
    const isPanel =
      GROUPS.has(role) ||
      role === "tabpanel" ||
      text.length > SHORT_BLOCK ||
      inner.length > 4 ||
      inner.some((token) => tagOf(token.element) === "li") ||
      content.some((token) => token.kind === "frame" || isField(token.element));
    if (clicks === "maybe" && isPanel) return content;
    if (clicks === "maybe" && !inner.length && setLines(content).length > 3) {
      return [this.token(element, "clickable", guessName(element)), ...content];
    }
    const isDrawing = tagOf(element) === "svg" && boxOf(element).width > 64;
    return this.control(element, isDrawing ? `drawing ${sizeOf(element)}` : "clickable", content);
  }

  /** A label's words are already its field's name. It stands for a field that is hidden. */
  label(label, content) {
    const field = label.control;
    const face = field && isField(field) && faceOf(field);
    if (!face) return content;
    const squeezed = (text) => text.replaceAll(" ", "");
    const isInName = squeezed(labelOf(field)).includes(squeezed(textIn(content)));
    const rest = isInName ? content.filter((token) => !isText(token)) : content;
    return face === label ? [this.#field(field), ...rest] : rest;
  }

  /** What is said for an element that shows something other than text. */
  standIn(element, role) {
    const tag = tagOf(element);
    if (frameOfElement.has(element)) {
      return isInSight(element) ? [{ kind: "frame", id: frameOfElement.get(element) }] : [];
    }
    if (["canvas", "video", "audio"].includes(tag) || role === "progressbar" || role === "meter") {
      const kind = tag === "canvas" ? `canvas ${sizeOf(element)}` : (role ?? tag);
      return hasBox(element) ? [this.token(element, kind, labelOf(element))] : [];
    }
    if (role === "img") {
      const name = tidy(attribute(element, "alt")) || labelOf(element);
      const links = areasOf(element).map((area) => this.token(area, "link", lastResortName(area)));
      return name ? [{ kind: "note", text: `[img ${quote(name)}]` }, ...links] : links;
    }
    const isEmpty = element instanceof HTMLElement && !read(element, "firstChild");
    return isEmpty && !isField(element) && tag !== "br" ? [generatedText(element)] : [];
  }
}
