// Joins the feed to the parts of the page.

import { notice, showLive, showLost, showRefused, showStopped } from "./connection.js";
import { byId } from "./dom.js";
import { follow } from "./feed.js";
import { isFollowing } from "./following.js";
import { showQuestions } from "./questions.js";
import { WorkList } from "./running.js";
import { SessionList, withGates } from "./sessions.js";
import { Timeline } from "./timeline.js";
import { showVariables } from "./variables.js";
import { showScreen } from "./watched.js";
import { clock } from "./words.js";

/** @type {string | null} The session that is shown alone. */
let chosen = null;
/** @type {Timeline | undefined} */
let timeline;
let following = new AbortController();

const sessionList = new SessionList(choose);
const workList = new WorkList((id) => {
  setMode("menu", false);
  timeline?.reveal(id);
});

/** @param {string | null} session */
function choose(session) {
  if (document.body.dataset.connection === "stopped") return;
  chosen = session;
  following.abort();
  following = new AbortController();
  const listener = { batch: show, lost: showLost, refused: showRefused, stopped };
  follow(session, listener, following.signal);
}

/**
 * @param {Batch} batch
 * @param {boolean} isFirst
 */
function show(batch, isFirst) {
  const { overview } = batch;
  showLive(overview, showQuestions(overview));
  if (isFirst) timeline = new Timeline(chosen, batch.earlier);
  else announceEnds(batch.happenings);
  timeline?.show(batch);

  const sessions = withGates(overview);
  const named = (/** @type {string | null} */ name) =>
    sessions.find(({ status }) => status.name === name);
  const alone = named(chosen);
  sessionList.show(sessions, chosen);
  workList.show(alone ? [alone] : sessions, overview.unstopped);
  showVariables(alone ?? named("main") ?? sessions.find((each) => each.has_variables), batch.cells);
  showScreen(alone);
  if (chosen !== null && !alone && !overview.is_closing) choose(null);
}

/**
 * A session's end is said below the timeline too, unless the reader sees it arrive. The notice has
 * its time, as it can outlast the session's next start.
 * @param {Happening[]} happenings
 */
function announceEnds(happenings) {
  const end = happenings.findLast(({ kind }) => kind === "session_exited");
  const isInView = isFollowing() && (chosen === null || chosen === end?.session);
  if (end && !isInView) notice(`${clock(end.unix_seconds * 1000)}: ${end.text.split("\n")[0]}`);
}

/** @param {string} cause */
function stopped(cause) {
  timeline?.markAllLost("the daemon stopped");
  byId("sessions").dataset.empty = "None.";
  notice("");
  showStopped(cause);
}

/**
 * @param {"wrap" | "menu"} mode
 * @param {boolean} isOn
 */
function setMode(mode, isOn) {
  document.body.classList.toggle(mode, isOn);
  byId(mode).ariaPressed = String(isOn);
}

for (const mode of /** @type {const} */ (["wrap", "menu"])) {
  byId(mode).onclick = () => setMode(mode, byId(mode).ariaPressed !== "true");
}

// The first click of two can remove its button, and bring another under the pointer.
addEventListener(
  "click",
  (event) => {
    const { detail, target } = event;
    if (detail > 1 && target instanceof Element && target.closest(".deliberate")) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

choose(null);
