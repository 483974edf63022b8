// Reads what the page shows: a line for each block of text, with its controls in place.

class Reader {
  #controls;
  #tokens = [];

  /** With `listsAll`, no option of a <select> is left out. */
  constructor(listsAll) {
    this.#controls = new Controls(listsAll);
  }

  tokensOf(element) {
    const view = viewAround(element);
    if (view) this.#visit(element, view);
    return this.#tokens.splice(0);
  }

  #visit(element, outer) {
    const style = getComputedStyle(element);
    const view = viewInside(element, style, outer);
    if (!view) return;
    const tokens = this.#tokens;
    const role = roleOf(element);
    const isBlock = !/^(inline|contents|ruby)/.test(view.display) || tagOf(element) === "br";
    // Boxes that stand side by side are separate words.
    const edge = isBlock ? BREAK : view.display.startsWith("inline-") ? " " : "";
    // Menus set their items as tables only to line up icons and shortcuts.
    const isLaidOutAsCell = view.display === "table-cell" && !closest(element, "[role=menu]");
    const isCell = isLaidOutAsCell || role === "gridcell" || role === "cell";
    if (isCell && view.shows && read(element, "previousElementSibling")) tokens.push(" | ");
    tokens.push(edge);
    const start = tokens.length;
    const rewrite = (change) => {
      for (const token of change(tokens.splice(start))) tokens.push(token);
    };

    const holdsValue = role === "textbox" && isEditable(element);
    if (!holdsValue) this.#visitChildren(element, style, view);
    if (view.shows) {
      const controls = this.#controls;
      tokens.push(...controls.standIn(element, role));
      const clicks = !CONTROLS.has(role) && clickability(element, view, outer);
      if (!isBlock && !CONTROLS.has(role)) rewrite((inside) => typeset(element, style, inside));
      if (CONTROLS.has(role)) rewrite((inside) => controls.control(element, role, inside));
      else if (clicks) rewrite((inside) => controls.clickable(element, role, clicks, inside));
      else if (tagOf(element) === "label") rewrite((inside) => controls.label(element, inside));

      if (view.scrolls && !CONTROLS.has(role) && tokens[start]?.element !== element) {
        tokens.splice(start, 0, controls.token(element, "scrollable"));
      }
      if (ARRANGED.has(role)) rewrite((inside) => arranged(element, role, isBlock, inside));
      else if (view.display.endsWith("flex") && style.flexDirection === "row") rewrite(compact);
    }
    tokens.push(edge);
  }

  #visitChildren(element, style, view) {
    const shadow = shadowOf(element);
    if (shadow) observe(shadow);
    for (const child of drawnChildren(element, style)) {
      if (child instanceof Element) this.#visit(child, view);
      else if (child instanceof Text && view.shows) this.#addText(child.data, style, view);
    }
  }

  #addText(text, style, view) {
    if (text.trim() && style.fontSize === "0px") return;
    if (/\n|^\s|\s\s/.test(text) && (view.spaces ??= style.whiteSpaceCollapse) !== "collapse") {
      for (const [index, line] of text.split(/\r?\n/).entries()) {
        if (index) this.#tokens.push(NEWLINE);
        this.#tokens.push({ kind: "verbatim", text: line });
      }
    } else {
      this.#tokens.push(text);
    }
  }
}

/** A price that is struck out, or an exponent, would otherwise read as something else. */
function typeset(element, style, tokens) {
  if (!tokens.every(isText) || !textIn(tokens)) return tokens;
  if (style.textDecorationLine.includes("line-through")) return ["~~", ...tokens, "~~"];
  return tagOf(element) === "sup" && /^[-−+]?\d/.test(textIn(tokens)) ? ["^", ...tokens] : tokens;
}

/** Its role and its names as a tree gives them, even if no tree shows it. */
function identify(element) {
  const tokens = new Reader(false).tokensOf(element);
  const own = tokens.find((token) => token.element === element && token.name);
  if (own) return own;
  const role = roleOf(element);
  const text = isField(element) ? "" : wordsIn(tokens);
  return {
    role,
    name: labelOf(element) || text || (CONTROLS.has(role) && lastResortName(element)),
  };
}

function describe(element) {
  const { role, name } = identify(element);
  const id = attribute(element, "id");
  const kind = role ?? tagOf(element) + (id ? `#${id}` : "");
  return bracket([kind, name && quote(shorten(name, 80))], element);
}

/** The tokens of those elements, or else of the whole document. */
function tokensOfAll(refs, listsAll) {
  const roots = (refs?.map(byRef) ?? [read(document, "documentElement")]).filter(Boolean);
  const reader = new Reader(listsAll);
  const shown = (root) => (refs && isField(root) ? (faceOf(root) ?? root) : root);
  return outermost(roots).flatMap((root) => [...reader.tokensOf(shown(root)), BREAK]);
}

function outline({ refs, listsAll, mayReuse, isEarly }) {
  if (innerWidth === 0) return [];
  if (!mayReuse) forgetLines();
  if (isEarly && needsSurvey()) return [];
  if (refs || listsAll) return setLines(tokensOfAll(refs, listsAll));
  return (mayReuse && keptLines()) || keepLines(tokensOfAll(null, false));
}

offer({
  /** Null if the daemon must first survey what is new. */
  outline(options) {
    if (needsSurvey() && !options.isSurveyed && !options.isEarly) return null;
    observe(document);
    const focus = focused();
    return {
      lines: outline(options),
      cues: { focus: focus && refOf(focus), scroll: Math.round(scrollY), restyles: watch.restyles },
      fields: takeDescribedFields(),
    };
  },
  describe: (ref) => (byRef(ref) ? describe(byRef(ref)) : `[ref=${ref}]`),
});
