// Runs in an isolated world of each frame, where the page's own scripts cannot see it. `world`
// numbers that world. Each method of `repld` gets its arguments as data.
function install(world) {
  const INPUT_ROLES = {
    button: "button",
    submit: "button",
    reset: "button",
    image: "button",
    file: "file",
    checkbox: "checkbox",
    radio: "radio",
    range: "slider",
    number: "spinbutton",
    search: "searchbox",
  };
  const ROLES = {
    button: "button",
    summary: "button",
    textarea: "textbox",
    option: "option",
    img: "img",
    nav: "navigation",
    main: "main",
    form: "form",
    dialog: "dialog",
    table: "table",
    tr: "row",
    td: "cell",
    th: "columnheader",
    ul: "list",
    ol: "list",
    li: "listitem",
    h1: "heading",
    h2: "heading",
    h3: "heading",
    h4: "heading",
    h5: "heading",
    h6: "heading",
  };
  const CONTROLS = new Set(
    (
      "button link textbox searchbox checkbox radio combobox listbox slider spinbutton switch tab file " +
      "menuitem menuitemcheckbox menuitemradio option treeitem"
    ).split(" "),
  );
  const GROUPS = new Set(
    "navigation main form dialog alertdialog alert table grid menu tablist".split(" "),
  );
  const UNSEEN = new Set(["script", "style", "noscript", "template", "head"]);
  const POINTER_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click"];
  const NEEDS_FILES = {
    problem: "takes files. Give them in Python: await tab.set_files(selector, paths)",
    final: true,
  };
  const NEEDS_OPTION = {
    problem: "is a <select>. Choose in Python: await tab.select(selector, option)",
    final: true,
  };

  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  const contains = (outer, node) => !!node && (node === outer || contains(outer, parentOf(node)));
  const isField = (element) => ["input", "textarea", "select"].includes(element.localName);
  const isDisabled = (element) =>
    element.matches(":disabled") || !!element.closest("[aria-disabled=true]");

  function childrenOf(node) {
    const slotted = node.localName === "slot" ? node.assignedNodes() : [];
    return slotted.length ? slotted : (node.shadowRoot ?? node).childNodes;
  }

  function textOf(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.nodeType !== Node.ELEMENT_NODE || UNSEEN.has(node.localName)) return "";
    if (node.localName === "input") return INPUT_ROLES[node.type] === "button" ? node.value : "";
    let text = "";
    for (const child of childrenOf(node)) text += textOf(child);
    return text;
  }

  function allElements(root = document, found = []) {
    for (const element of root.querySelectorAll("*")) {
      found.push(element);
      if (element.shadowRoot) allElements(element.shadowRoot, found);
    }
    return found;
  }

  function isVisible(element) {
    const { width, height } = element.getBoundingClientRect();
    return width > 0 && height > 0 && element.checkVisibility({ visibilityProperty: true });
  }

  // A styled checkbox is hidden, and its label stands for it.
  const faceOf = (element) =>
    isVisible(element) ? element : [...(element.labels ?? [])].find(isVisible);

  function roleOf(element) {
    const tag = element.localName,
      own = element.getAttribute("role");
    if (own) return own.split(" ")[0];
    if (tag === "a") return element.hasAttribute("href") ? "link" : undefined;
    if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
    if (tag === "select") return element.multiple ? "listbox" : "combobox";
    return element.isContentEditable && !element.parentElement?.isContentEditable
      ? "textbox"
      : ROLES[tag];
  }

  function labelOf(element) {
    const named = element
      .getAttribute("aria-labelledby")
      ?.split(" ")
      .map((id) => element.getRootNode().getElementById(id));
    const labels = named?.filter(Boolean) ?? [...(element.labels ?? [])];
    const words = labels.flatMap((label) =>
      [...label.childNodes].filter((node) => node !== element).map(textOf),
    );
    return tidy(element.getAttribute("aria-label") ?? words.join(" "));
  }

  function nameOf(element) {
    const hasOwnText =
      !["textarea", "select"].includes(element.localName) && !element.isContentEditable;
    const other = ["alt", "placeholder", "title"]
      .map((name) => element.getAttribute(name))
      .find(Boolean);
    return (
      labelOf(element) ||
      (hasOwnText && tidy(textOf(element))) ||
      tidy(other ?? element.querySelector("img[alt]")?.alt)
    );
  }

  const refs = new Map(),
    refOfElement = new WeakMap();
  function refOf(element) {
    if (!refOfElement.has(element)) {
      refOfElement.set(element, `${world}e${refs.size + 1}`);
      refs.set(refOfElement.get(element), new WeakRef(element));
    }
    return refOfElement.get(element);
  }

  function describe(element, role = roleOf(element)) {
    const name = nameOf(element),
      parts = [role ?? element.localName + (element.id ? `#${element.id}` : "")];
    if (name) parts.push(JSON.stringify(name.length > 200 ? `${name.slice(0, 200)}…` : name));
    if (element.localName === "select")
      parts.push(
        `= ${JSON.stringify([...element.selectedOptions].map((option) => option.text).join(", "))}`,
      );
    else if (element.files)
      parts.push(
        element.files.length
          ? `= ${JSON.stringify([...element.files].map((file) => file.name).join(", "))}`
          : "",
      );
    else if (element.type === "password") parts.push(element.value ? "= (hidden)" : "");
    else if (role === "checkbox" || role === "radio") parts.push(element.checked ? "checked" : "");
    else if (isField(element) && role !== "button" && element.value)
      parts.push(`= ${JSON.stringify(element.value)}`);
    else if (element.isContentEditable) parts.push(`= ${JSON.stringify(tidy(element.innerText))}`);
    for (const state of ["checked", "selected", "expanded", "pressed"]) {
      if (element.getAttribute(`aria-${state}`) === "true") parts.push(state);
    }
    if (isDisabled(element)) parts.push("disabled");
    return `[${[...parts, `ref=${refOf(element)}`].filter(Boolean).join(" ")}]`;
  }

  // A line for each block of text, with its controls in place. A table's row is one line.
  function outline() {
    const lines = [];
    let line = "",
      depth = 0,
      inRow = 0;
    function flush() {
      const text = tidy(line);
      if (text && !["-", "#"].includes(text)) lines.push("  ".repeat(depth) + text);
      if (!["-", "#"].includes(text)) line = "";
    }
    function visit(node, showsText) {
      if (node.nodeType === Node.TEXT_NODE && showsText) line += node.data;
      if (node.nodeType !== Node.ELEMENT_NODE || UNSEEN.has(node.localName)) return;
      const style = getComputedStyle(node),
        display = style.display,
        role = roleOf(node),
        shown = style.visibility === "visible";
      if (
        display === "none" ||
        (node.parentElement?.localName === "details" &&
          !node.parentElement.open &&
          node.localName !== "summary")
      )
        return;
      const isBlock =
        node.localName === "br" || !(display.startsWith("inline") || display === "contents");
      const edge = () => (isBlock && !inRow ? flush() : (line += isBlock ? " " : ""));
      const isGroup = GROUPS.has(role) && !inRow;
      if (display === "table-cell" && node.previousElementSibling) line += " |";
      edge();
      if (CONTROLS.has(role)) {
        if (shown) line += ` ${describe(node, role)} `;
        return edge();
      }
      if (isGroup)
        (flush(), (line = `${role}${labelOf(node) && ` "${labelOf(node)}"`}:`), flush(), depth++);
      if (!inRow && (role === "heading" || role === "listitem"))
        line = role === "heading" ? "# " : "- ";
      if (role === "img" && node.alt) line += ` [img ${JSON.stringify(node.alt)}] `;
      inRow += role === "row";
      // A label's text is already its control's name.
      for (const child of childrenOf(node))
        visit(
          child,
          shown && !(node.localName === "label" && node.control && isVisible(node.control)),
        );
      if (
        node.hasAttribute("onclick") ||
        (role === undefined && node.tabIndex >= 0 && node.hasAttribute("tabindex"))
      )
        line += ` [ref=${refOf(node)}]`;
      inRow -= role === "row";
      edge();
      if (isGroup) (flush(), depth--);
    }
    if (document.documentElement) visit(document.documentElement, true);
    flush();
    return lines;
  }

  // 2 for a whole match, 1 for a part in any case.
  function score(text, wanted, exact) {
    if (text === wanted) return 2;
    return !exact && text.toLowerCase().includes(wanted.toLowerCase()) ? 1 : 0;
  }

  // "host button" also finds a button in the host's shadow root.
  function matchesAcrossRoots(element, css) {
    if (element.matches(css)) return true;
    if (element.getRootNode() === document || /[,>+~("']/.test(css)) return false;
    const steps = css.split(/\s+/);
    if (!element.matches(steps.pop())) return false;
    for (let node = parentOf(element); node && steps.length; node = parentOf(node))
      if (node.matches(steps.at(-1))) steps.pop();
    return !steps.length;
  }

  function rate(element, { kind, value, text, operator, exact }) {
    if (kind === "css")
      return matchesAcrossRoots(element, value) &&
        (text === null || score(tidy(textOf(element)), tidy(text), false))
        ? 2
        : 0;
    if (kind === "text") return score(tidy(textOf(element)), tidy(value), exact);
    if (kind === "label") return score(labelOf(element), tidy(value), exact);
    if (kind === "placeholder")
      return score(tidy(element.getAttribute("placeholder")), tidy(value), exact);
    if (kind === "testid") return element.getAttribute("data-testid") === value ? 2 : 0;
    if (roleOf(element) !== value) return 0;
    if (text === null) return 2;
    const name = nameOf(element),
      [lower, wanted] = [name.toLowerCase(), tidy(text).toLowerCase()];
    if (operator === "=") return name === tidy(text) ? 2 : Number(lower === wanted);
    return (operator === "^=" ? lower.startsWith(wanted) : lower.includes(wanted)) ? 2 : 0;
  }

  function hitAt(x, y) {
    let hit = document.elementFromPoint(x, y);
    for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit;)
      hit = inner;
    return hit;
  }

  let target, watching;
  const reaches = (hit) =>
    contains(target, hit) || [...(target.labels ?? [])].some((label) => contains(label, hit));
  const covered = (hit) => ({
    problem: hit ? `is covered by ${describe(hit)}` : "is outside the window",
  });

  function pointOn(face) {
    let hit;
    for (const box of face.getClientRects()) {
      const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
      const [width, height] = [
        Math.min(box.right, innerWidth) - left,
        Math.min(box.bottom, innerHeight) - top,
      ];
      for (const [across, down] of width > 0 && height > 0
        ? [
            [0.5, 0.5],
            [0.2, 0.2],
            [0.8, 0.8],
          ]
        : []) {
        const [x, y] = [left + width * across, top + height * down];
        if (reaches((hit = hitAt(x, y)))) return { x, y };
      }
    }
    return covered(hit);
  }

  globalThis.repld = {
    outline: () => (innerWidth > 0 ? outline() : []),
    isHidden: () => document.hidden,
    target: () => target.control ?? target,

    // Takes the best matches, and makes the first of them the target.
    find(selector, needsVisible) {
      let rated =
        selector.kind === "ref"
          ? [[refs.get(selector.value)?.deref(), 2]].filter(([element]) => element?.isConnected)
          : allElements()
              .map((element) => [element, rate(element, selector)])
              .filter(([, rating]) => rating);
      const hidden = rated.length;
      if (selector.kind === "text" || (selector.kind === "css" && selector.text !== null)) {
        const outer = new Set();
        for (const [element] of rated)
          for (let node = parentOf(element); node && !outer.has(node); node = parentOf(node))
            outer.add(node);
        rated = rated.filter(([element]) => !outer.has(element));
      }
      rated = rated.filter(([element]) => !needsVisible || faceOf(element));
      const rating = rated.reduce((best, [, other]) => Math.max(best, other), 0);
      const best = rated.filter(([, other]) => other === rating).map(([element]) => element);
      target = best[0];
      const context = (element) =>
        tidy(
          textOf(element.closest("tr, li, form, section") ?? element.parentElement ?? element),
        ).slice(0, 60);
      const candidates = best
        .slice(0, 10)
        .map((element) => describe(element) + (best.length > 1 ? ` in "${context(element)}"` : ""));
      return { rating, count: best.length, hidden, candidates };
    },

    // A point at which the pointer really hits the target.
    aim(mustScroll, willPress) {
      if (willPress && (target.control ?? target).files) return NEEDS_FILES;
      const face = target.isConnected && faceOf(target);
      if (!face) return { problem: "is not visible" };
      if (isDisabled(target)) return { problem: "is disabled" };
      if (mustScroll || pointOn(face).problem)
        face.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
      return pointOn(face);
    },

    // From a point in a frame to one in the document around it.
    leaveFrame(frame, { x, y }) {
      const box = frame.getBoundingClientRect(),
        style = getComputedStyle(frame),
        scale = box.width / frame.offsetWidth;
      x = box.left + (x + frame.clientLeft + parseFloat(style.paddingLeft)) * scale;
      y = box.top + (y + frame.clientTop + parseFloat(style.paddingTop)) * scale;
      const hit = hitAt(x, y);
      return hit === frame ? { x, y } : covered(hit);
    },

    // Notes where our next input lands. If the page has moved under the pointer, the press is
    // swallowed.
    watchInput() {
      watching?.stop.abort();
      const state = (watching = { stop: new AbortController() });
      const options = { capture: true, signal: state.stop.signal };
      const on = (type, listener) =>
        addEventListener(type, (event) => event.isTrusted && listener(event), options);
      on("mousemove", (event) => (state.hovered = reaches(event.composedPath()[0])));
      for (const type of POINTER_EVENTS) {
        on(type, (event) => {
          state.pressed ??= reaches(event.composedPath()[0]);
          if (!state.pressed) (event.preventDefault(), event.stopImmediatePropagation());
        });
      }
      setTimeout(() => state.stop.abort(), 3000);
    },

    inputSeen(kind, isLast) {
      if (isLast || !watching?.[kind]) watching?.stop.abort();
      // A new document has no record, and it was our press that brought it.
      return watching ? !!watching[kind] : kind === "pressed";
    },

    focusForTyping() {
      if (target.localName === "label" && target.control) target = target.control;
      if (target.files) return NEEDS_FILES;
      if (target.localName === "select") return NEEDS_OPTION;
      const takesText =
        target.isContentEditable ||
        (isField(target) &&
          ["textbox", "searchbox", "spinbutton", "combobox"].includes(roleOf(target)));
      if (!takesText) return { problem: "is not a text field", final: true };
      if (isDisabled(target) || target.readOnly) return { problem: "is disabled or read-only" };
      target.focus();
      if (
        !contains(target.getRootNode().activeElement, target) ||
        target.getRootNode().activeElement === document.body
      )
        return { problem: "does not take the focus" };
      if (target.isContentEditable) getSelection().selectAllChildren(target);
      else target.select();
      return {
        isPicker: ["date", "time", "datetime-local", "month", "week", "color"].includes(
          target.type,
        ),
      };
    },

    setValue(value) {
      target.value = value;
      for (const type of ["input", "change"])
        target.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
    },

    typed: () =>
      target && {
        value: target.isContentEditable ? target.innerText : target.value,
        isSecret: target.type === "password",
      },

    select(wanted) {
      if (target.localName !== "select")
        return { problem: "is not a <select>; click it, then its option", final: true };
      if (isDisabled(target)) return { problem: "is disabled" };
      const options = [...target.options].filter((option) => !option.disabled);
      const chosen = wanted.map(
        (name) =>
          options.find((option) => option.value === name) ??
          options.find((option) => tidy(option.text) === tidy(name)),
      );
      if (chosen.includes(undefined))
        return {
          problem: `offers only ${JSON.stringify(options.slice(0, 50).map((option) => option.text))}`,
          final: true,
        };
      if (chosen.length > 1 && !target.multiple)
        return { problem: "takes only one option", final: true };
      for (const option of target.options) option.selected = chosen.includes(option);
      for (const type of ["input", "change"])
        target.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
      return {};
    },

    async fetch(url, method, body, headers, bodyBase64) {
      const request = { method, headers: new Headers(headers ?? {}), credentials: "include" };
      if (body !== null) request.body = typeof body === "string" ? body : JSON.stringify(body);
      if (bodyBase64 !== null)
        request.body = Uint8Array.from(atob(bodyBase64), (byte) => byte.charCodeAt(0));
      const isJson = body !== null && (typeof body !== "string" || /^\s*[[{]/.test(body));
      if (isJson && !request.headers.has("content-type"))
        request.headers.set("content-type", "application/json");
      const response = await fetch(url, request).catch((error) => {
        // A server that is open to all origins refuses cookies. Only a read is safe to send twice.
        if (method.toUpperCase() !== "GET" || new URL(url, location).origin === location.origin)
          throw error;
        return fetch(url, { ...request, credentials: "omit" });
      });
      const blob = await response.blob(),
        { status, ok } = response;
      const encoded = await new Promise((resolve) => {
        const reader = new FileReader();
        reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
        reader.readAsDataURL(blob);
      });
      return {
        status,
        ok,
        type: response.headers.get("content-type") ?? blob.type,
        base64: blob.size ? encoded : "",
      };
    },
  };
}
