// What the page says of itself: whether it is live, notices, and the tab's title.

import { byId, setText } from "./dom.js";
import { clock } from "./words.js";

const REOPEN = "Run `repld dashboard`, and open the address that it prints.";

let project = "";
let alarm = "";
let state = "connecting";

export function isLive() {
  return state === "live";
}

/**
 * @param {Overview} overview
 * @param {string} waiting What waits for the person, if anything does.
 */
export function showLive(overview, waiting) {
  project = overview.project.split("/").at(-1) ?? "";
  alarm = waiting;
  setText(byId("project"), [overview.project, overview.sandbox].filter(Boolean).join(" · "));
  show("live", "");
}

export function showLost() {
  if (state === "offline") return;
  const advice = `If it was killed, its sessions have ended. ${REOPEN}`;
  const since = clock(Date.now());
  show("offline", `The daemon has not answered since ${since}. Trying again… ${advice}`);
}

/** @param {string} cause */
export function showStopped(cause) {
  const time = clock(Date.now());
  show("stopped", `The daemon stopped at ${time}: ${cause}. Its sessions have ended. ${REOPEN}`);
}

export function showRefused() {
  show("no access", `This address lacks the daemon's token. ${REOPEN}`);
}

/**
 * @param {string} newState
 * @param {string} banner
 */
function show(newState, banner) {
  state = newState;
  document.body.dataset.connection = state;
  setText(byId("connection"), state);
  setText(byId("banner"), banner);
  byId("questions").inert = !isLive();
  const news = isLive() ? alarm : `(${state})`;
  document.title = [news, project, "repld"].filter(Boolean).join(" · ");
}

/**
 * It stays until it is dismissed, or another takes its place.
 * @param {string} text
 */
export function notice(text) {
  byId("notice").hidden = !text;
  setText(byId("notice-text"), text);
}

byId("dismiss").onclick = () => notice("");
