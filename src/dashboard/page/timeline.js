// Cells and happenings, the oldest first. Each is there once, and is updated in place.

import { CellView, isOpen } from "./cell.js";
import { notice } from "./connection.js";
import { button, byId, holdsSelection } from "./dom.js";
import { isFollowing, keepPlace, setFollowing } from "./following.js";
import { makeHappening } from "./happening.js";
import { ask } from "./server.js";
import { reason } from "./words.js";

/** Past this many entries the oldest leave the page. They come back on request. */
const ROOM = 1000;
/** Someone who reads further up is given longer. */
const ROOM_WHILE_READING = 5000;

/**
 * A task's id, or the half-way point before one; and the order within that.
 * @typedef {[number, number]} Rank
 * @typedef {{ rank: Rank, node: HTMLElement, view?: CellView }} Entry
 */

export class Timeline {
  #container = byId("timeline");
  #session;
  /** @type {Entry[]} In order. */
  #entries = [];
  /** @type {Map<string, Entry>} */
  #byId = new Map();
  /** From this task on, none is missing. Of earlier ones, only some that run are here. */
  #floor = 0;
  #room = ROOM;
  #isFetching = false;
  /** @type {Entry} */
  #earlier = {
    rank: [0, 0],
    node: button("Show earlier cells", () => this.#fetchEarlier(), "unfolds deliberate"),
  };

  /**
   * @param {string | null} session
   * @param {number | null} floor
   */
  constructor(session, floor) {
    this.#session = session;
    this.#earlier.node.id = "earlier";
    this.#container.replaceChildren();
    this.#setFloor(floor ?? 0);
    setFollowing(true);
  }

  /** @param {Batch} batch */
  show(batch) {
    keepPlace(() => {
      this.#add(batch);
      for (const { view } of this.#entries) if (view?.isOpen) view.tick(batch);
      this.#trim();
    });
  }

  /** @param {string} id */
  reveal(id) {
    setFollowing(false);
    this.#byId.get(id)?.node.scrollIntoView();
  }

  /** @param {string} cause */
  markAllLost(cause) {
    for (const { view } of this.#entries) if (view?.isOpen) view.markEnded("lost", cause);
  }

  /** @param {Batch} batch */
  #add({ cells, happenings }) {
    for (const cell of cells) {
      const known = this.#byId.get(`t${cell.id}`);
      if (known) {
        known.view?.update(cell);
      } else if (cell.id >= this.#floor || isOpen(cell) || this.#isFetching) {
        const view = new CellView(cell);
        this.#insert({ rank: [cell.id, 0], node: view.node, view });
      }
    }
    for (const happening of happenings) {
      const { number, before, session } = happening;
      const isOurs = !this.#session || !session || session === this.#session;
      if (!isOurs || this.#byId.has(`h${number}`)) continue;
      const node = Object.assign(makeHappening(happening), { id: `h${number}` });
      this.#insert({ rank: [before - 0.5, number], node });
    }
  }

  /** @param {Entry} entry */
  #insert(entry) {
    const [major, minor] = entry.rank;
    const precedes = (/** @type {Entry} */ { rank }) => (rank[0] - major || rank[1] - minor) < 0;
    const place = this.#entries.findLastIndex(precedes) + 1;
    this.#container.insertBefore(entry.node, this.#entries[place]?.node ?? null);
    this.#entries.splice(place, 0, entry);
    this.#byId.set(entry.node.id, entry);
  }

  /** @param {Entry[]} unwanted */
  #remove(unwanted) {
    for (const { node } of unwanted) {
      node.remove();
      this.#byId.delete(node.id);
    }
    this.#entries = this.#entries.filter(({ node }) => this.#byId.has(node.id));
  }

  /** @param {number} floor */
  #setFloor(floor) {
    this.#floor = floor;
    this.#remove([this.#earlier]);
    this.#earlier.rank = [floor - 0.75, 0];
    if (floor) this.#insert(this.#earlier);
  }

  #trim() {
    const room = this.#room + (isFollowing() ? 0 : ROOM_WHILE_READING);
    if (this.#entries.length <= room || this.#isFetching) return;
    const surplus = this.#entries.slice(0, -room);
    const isUnwanted = (/** @type {Entry} */ entry) =>
      entry !== this.#earlier && !entry.view?.isOpen && !holdsSelection(entry.node);
    const unwanted = surplus.filter(isUnwanted);
    const last = unwanted.at(-1);
    if (!last) return;
    this.#remove(unwanted);
    this.#setFloor(Math.max(this.#floor, Math.floor(last.rank[0]) + 1));
  }

  async #fetchEarlier() {
    if (this.#isFetching) return;
    this.#isFetching = true;
    try {
      const part = { before: this.#floor };
      /** @type {Batch} */
      const batch = await ask({ timeline: { session: this.#session, part } });
      // The person may have chosen another session meanwhile.
      if (!this.#earlier.node.isConnected) return;
      this.#room += batch.cells.length + batch.happenings.length;
      keepPlace(() => {
        this.#setFloor(batch.earlier ?? 0);
        this.#add(batch);
      });
    } catch (error) {
      notice(reason(error));
    } finally {
      this.#isFetching = false;
    }
  }
}
