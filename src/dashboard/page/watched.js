// Panels of text that the page keeps asking for: a terminal's screen, and captured requests.

import { byId, holdsSelection, setText } from "./dom.js";
import { poll } from "./polling.js";
import { ask } from "./server.js";
import { reason } from "./words.js";

const SCREEN_MS = 500;
const REQUESTS_MS = 2000;

/** @type {string | undefined} */
let terminal;

/**
 * @param {object} question
 * @returns {Promise<string>}
 */
function textOf(question) {
  return ask(question).then((reply) => reply.output, reason);
}

/**
 * @param {string} id
 * @param {string} text
 */
function showUnlessSelected(id, text) {
  const node = byId(id);
  if (holdsSelection(node)) return;
  const wasAtEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 2;
  setText(node, text);
  if (wasAtEnd) node.scrollTop = node.scrollHeight;
}

const lookAtScreen = poll(byId("screen-text"), SCREEN_MS, async () => {
  const asked = terminal;
  const text = await textOf({ look: { screen: asked } });
  if (asked === terminal) showUnlessSelected("screen-text", text);
});

poll(byId("requests-text"), REQUESTS_MS, async () => {
  showUnlessSelected("requests-text", await textOf({ requests: {} }));
});

/** @param {Session | undefined} session The one that the person has chosen. */
export function showScreen(session) {
  const name = session?.has_screen ? session.status.name : undefined;
  if (name === terminal) return;
  terminal = name;
  byId("screen").hidden = !name;
  setText(byId("screen-of"), `of ${name}`);
  setText(byId("screen-text"), "");
  lookAtScreen();
}
