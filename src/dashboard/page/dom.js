// Whatever comes from a session goes into the page as text, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(label, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, label);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Leaves alone what has not changed, and so any selection in it.
 * @param {HTMLElement} node
 * @param {string} text
 */
export function setText(node, text) {
  const old = node.textContent;
  if (old === text) return;
  if (node.lastChild instanceof Text && text.startsWith(old)) {
    node.lastChild.appendData(text.slice(old.length));
  } else {
    node.textContent = text;
  }
}

/** @param {Node} node */
export function holdsSelection(node) {
  const selection = getSelection();
  return selection?.isCollapsed === false && selection.containsNode(node, true);
}

/**
 * A container's children, by key. Those that stay keep their elements, and so the keyboard's focus
 * and any text typed in them.
 * @template Item
 */
export class KeyedList {
  /** @type {Map<string | number, View<Item>>} */
  #views = new Map();
  #container;
  #keyOf;
  #make;

  /**
   * @param {HTMLElement} container
   * @param {(item: Item) => string | number} keyOf
   * @param {(item: Item) => View<Item>} make
   */
  constructor(container, keyOf, make) {
    this.#container = container;
    this.#keyOf = keyOf;
    this.#make = make;
  }

  /**
   * Returns whether any came, went or moved.
   * @param {Item[]} items
   */
  show(items) {
    const wanted = new Map(items.map((item) => [this.#keyOf(item), item]));
    let hasChanged = false;
    for (const [key, view] of this.#views) {
      if (wanted.has(key)) continue;
      view.node.remove();
      this.#views.delete(key);
      hasChanged = true;
    }
    let place = this.#container.firstChild;
    for (const [key, item] of wanted) {
      const view = this.#views.get(key) ?? this.#make(item);
      this.#views.set(key, view);
      if (view.node === place) {
        place = place.nextSibling;
      } else {
        this.#container.insertBefore(view.node, place);
        hasChanged = true;
      }
      view.update?.(item);
    }
    return hasChanged;
  }
}
