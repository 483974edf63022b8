// Something in the timeline that is no task: an event, a session's end, a question's outcome.

import { element } from "./dom.js";
import { clock } from "./words.js";

const TROUBLE = /^session_exited$|_error$|^loop_blocked$|^webhook_unhandled$/;

/** @param {Happening} happening */
export function makeHappening({ kind, session, unix_seconds, text }) {
  const about = [session, clock(unix_seconds * 1000)].filter(Boolean).join(" · ");
  const heading = element("div", { className: "about" });
  heading.append(element("b", {}, kind.replaceAll("_", " ")), element("span", {}, about));
  const className = TROUBLE.test(kind) ? "happening trouble" : "happening";
  return element("section", { className }, heading, element("p", {}, text.trimEnd()));
}
