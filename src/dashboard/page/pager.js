// Reads a long output a page at a time, and searches it. The daemon holds the text.

import { button, element, holdsSelection, KeyedList, setText } from "./dom.js";
import { address, ask } from "./server.js";
import { count, reason } from "./words.js";

/** How many lines lead up to one that the reader has jumped to. */
const CONTEXT_LINES = 10;

/**
 * @typedef {object} Place
 * @property {number} first The number of the first line.
 * @property {string} [containing] Only lines with this text.
 * @property {number} [marked] A line to scroll to.
 */

export class Pager {
  node;
  #task;
  #search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search output" });
  #line = element("input", {
    type: "number",
    min: "1",
    placeholder: "Line",
    ariaLabel: "Go to line",
  });
  #summary = element("span", { className: "summary faint", role: "status" });
  #sheet = element("div", { className: "sheet", tabIndex: 0 });
  #previous = button("‹ Previous", () => this.#goBack());
  #next = button("Next ›", () => this.#goOn());
  #rows;
  /** @type {Place} */
  #place;
  /** @type {Place[]} Those that led here by Next. */
  #trail = [];
  /** @type {Lines | null} */
  #page = null;
  /** How many lines the last full page had. */
  #pageLength = 1000;
  #isLoading = false;
  #isStale = false;

  /**
   * @param {number} task
   * @param {number} first
   * @param {() => void} close
   */
  constructor(task, first, close) {
    this.#task = task;
    this.#place = { first };
    const keyOf = (/** @type {[number, string]} */ [number]) =>
      `${number} ${this.#place.containing}`;
    this.#rows = new KeyedList(this.#sheet, keyOf, ([number]) => this.#makeRow(number));
    this.#search.oninput = () =>
      this.#go({ first: 1, containing: this.#search.value || undefined });
    this.#line.onchange = () => this.#line.value && this.#goToLine(this.#line.valueAsNumber);
    const href = address(`output/${task}`);
    const tools = element("div", { className: "tools" });
    tools.append(
      this.#search,
      this.#line,
      this.#previous,
      this.#next,
      button("End", () => this.#goToEnd()),
      this.#summary,
      element("a", { href, download: `t${task}.txt` }, "Save"),
      button("Fold", close),
    );
    this.node = element("div", { className: "pager", tabIndex: -1 }, tools, this.#sheet);
    this.#load();
  }

  /** The output has grown. A search is not run again for each new line. */
  catchUp() {
    if (!this.#place.containing && !this.#page?.next) this.#load();
  }

  /** @param {Place} place */
  #go(place, trail = /** @type {Place[]} */ ([])) {
    this.#place = place;
    this.#trail = trail;
    this.#page = this.#page && { ...this.#page, numbered: [] };
    this.#load();
  }

  #goOn() {
    const { containing } = this.#place;
    const first = this.#page?.next;
    if (first && first > this.#place.first) {
      this.#go({ first, containing }, [...this.#trail, this.#place]);
    }
  }

  #goBack() {
    const before = { first: Math.max(1, this.#place.first - this.#pageLength) };
    this.#go(this.#trail.at(-1) ?? before, this.#trail.slice(0, -1));
  }

  #goToEnd() {
    const total = this.#page?.total ?? 1;
    this.#search.value = "";
    this.#go({ first: Math.max(1, total - Math.floor(this.#pageLength / 2)), marked: total });
  }

  /** @param {number} number */
  #goToLine(number) {
    const marked = Math.max(1, Math.min(Math.round(number), this.#page?.total ?? 1));
    const context = Math.min(CONTEXT_LINES, Math.floor(this.#pageLength / 2));
    this.#search.value = "";
    this.#go({ first: Math.max(1, marked - context), marked });
  }

  /** One request is on its way at a time, and the last place asked for wins. */
  async #load() {
    this.#isStale = true;
    if (this.#isLoading) return;
    this.#isLoading = true;
    while (this.#isStale) {
      this.#isStale = false;
      const place = this.#place;
      const { first, containing } = place;
      try {
        const page = await ask({ look: { lines: { task: this.#task, first, containing } } });
        if (place === this.#place) this.#draw(page);
      } catch (error) {
        setText(this.#summary, reason(error));
      }
    }
    this.#isLoading = false;
  }

  /** @param {Lines} page */
  #draw(page) {
    const { first, containing, marked } = this.#place;
    const isNewPlace = !this.#page?.numbered.length;
    this.#page = page;
    if (page.next && !containing) this.#pageLength = page.numbered.length;
    this.#rows.show(page.numbered);
    this.#previous.disabled = first === 1;
    this.#next.disabled = page.next === null;
    setText(this.#summary, describe(page, this.#place));
    if (!isNewPlace) return;
    const row = /** @type {HTMLElement | null} */ (this.#sheet.querySelector(".marked"));
    this.#sheet.scrollTop = row && marked ? row.offsetTop - this.#sheet.clientHeight / 3 : 0;
  }

  /**
   * @param {number} number
   * @returns {View<[number, string]>}
   */
  #makeRow(number) {
    const { containing } = this.#place;
    const text = element("span");
    const node = containing
      ? button("", () => holdsSelection(text) || this.#goToLine(number), "line")
      : element("div", { className: "line" });
    node.dataset.number = String(number);
    node.append(text);
    return {
      node,
      update: ([, line]) => {
        node.classList.toggle("marked", number === this.#place.marked);
        if (containing) text.replaceChildren(...mark(line, containing));
        else setText(text, line);
      },
    };
  }
}

/**
 * @param {Lines} page
 * @param {Place} place
 */
function describe({ numbered, total, matches, missing }, { first, containing }) {
  const [from, to] = [numbered[0], numbered.at(-1)].map((row) => row?.[0].toLocaleString() ?? "0");
  const onward = first > 1 ? ` from line ${first.toLocaleString()} on` : "";
  const shown = containing
    ? `${count(matches, "matching line")}${onward}`
    : `${from}–${to} of ${count(total, "line")}`;
  return missing ? `${shown}; ${missing}` : shown;
}

/**
 * @param {string} line
 * @param {string} sought
 */
function mark(line, sought) {
  const parts = line.split(new RegExp(`(${RegExp.escape(sought)})`, "iu"));
  return parts.map((part, place) => (place % 2 ? element("mark", {}, part) : part));
}
