// What waits for a person: gates, and programs' prompts. They stay in view, below the timeline.

import { notice } from "./connection.js";
import { byId, element, KeyedList, setText } from "./dom.js";
import { ask } from "./server.js";
import { reason, wholeSeconds } from "./words.js";

/** A click that comes sooner than this after a question has appeared or moved was not for it. */
const TIME_TO_READ_MS = 700;
const URGENT_SECONDS = 15;

/**
 * @typedef {object} Question
 * @property {string} key
 * @property {string} heading
 * @property {Asker} asker
 * @property {string} text
 * @property {string[] | null} choices
 * @property {boolean} isSecret
 * @property {string | null} fallback The default.
 * @property {number | null} secondsLeft
 * @property {(text: string) => Promise<unknown>} answer
 */

const panel = byId("questions");
const list = new KeyedList(panel, (/** @type {Question} */ { key }) => key, makeForm);
let arming = 0;

/**
 * Returns a few words for the tab's title, or none if nothing is asked.
 * @param {Overview} overview
 */
export function showQuestions({ gates, prompts }) {
  const questions = [...gates.map(fromGate), ...prompts.map(fromPrompt)];
  if (list.show(questions)) disarmForAMoment();
  setText(byId("waiting"), questions.length > 1 ? summarize(questions) : "");
  if (!questions.length) return "";
  return `(${questions.length}) ${questions[0].text.trim().slice(0, 60) || "Input wanted"}`;
}

/**
 * Some of many may be scrolled out of sight.
 * @param {Question[]} questions
 */
function summarize(questions) {
  const soonest = Math.min(...questions.map(({ secondsLeft }) => secondsLeft ?? Infinity));
  const deadline = soonest < Infinity ? ` One times out in ${wholeSeconds(soonest)}.` : "";
  return `${questions.length} questions wait for you.${deadline}`;
}

function disarmForAMoment() {
  /** @param {boolean} disabled */
  const setDisabled = (disabled) => {
    for (const button of panel.querySelectorAll("button")) button.disabled = disabled;
  };
  setDisabled(true);
  clearTimeout(arming);
  arming = setTimeout(setDisabled, TIME_TO_READ_MS, false);
}

/**
 * @param {OpenGate} open
 * @returns {Question}
 */
function fromGate({ gate, asker, seconds_left, is_secret }) {
  const { gate_id, kind, options } = gate;
  /** @type {Record<string, string>} */
  const truths = kind === "confirm" ? { True: "Yes", False: "No" } : {};
  return {
    key: gate_id,
    heading: `Question ${gate_id}`,
    asker,
    text: gate.prompt,
    choices: { ask: null, confirm: ["Yes", "No"], choose: options }[kind],
    isSecret: is_secret,
    fallback: gate.default && (truths[gate.default] ?? gate.default),
    secondsLeft: seconds_left,
    answer: (text) => ask({ answer_gate: { gate_id, text } }),
  };
}

/**
 * @param {OpenPrompt} open
 * @returns {Question}
 */
function fromPrompt({ id, asker, text, is_secret, is_continuation }) {
  return {
    key: `t${id.task}-${id.number}`,
    heading: is_continuation ? "Unfinished statement" : "Input wanted",
    asker,
    text,
    choices: null,
    isSecret: is_secret,
    fallback: null,
    secondsLeft: null,
    answer: (text) => ask({ answer_prompt: { prompt: id, text } }),
  };
}

/**
 * @param {Question} question
 * @returns {View<Question>}
 */
function makeForm(question) {
  const { heading, asker, text, choices, isSecret } = question;
  const field = element("input", {
    type: isSecret ? "password" : "text",
    ariaLabel: text || heading,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
  });
  const controls = element("div", { className: "controls" });
  const buttons = (choices ?? ["Answer"]).map((value) =>
    element("button", { value, className: "deliberate" }, value),
  );
  controls.append(...(choices ? [] : [field]), ...buttons);
  const who = [asker.client, `t${asker.task} in ${asker.session}`].filter(Boolean).join(", ");
  const about = element("div", { className: "about" }, element("b", {}, heading), ` from ${who} `);
  about.append(element("code", {}, asker.label));
  const terms = element("span", { className: "terms", ariaLive: "off" });
  const node = element("form", { id: question.key }, about);
  node.append(element("p", { className: "asked", tabIndex: 0, hidden: !text.trim() }, text));
  node.append(element("div", { className: "row" }, controls, terms));
  let isSending = false;
  node.onsubmit = async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    const chosen = /** @type {HTMLButtonElement} */ (event.submitter);
    isSending = await send(question, choices ? chosen.value : field.value);
    controls.inert = isSending;
  };
  return {
    node,
    update(now) {
      setText(terms, describeTerms(now));
      terms.classList.toggle("urgent", (now.secondsLeft ?? Infinity) < URGENT_SECONDS);
    },
  };
}

/**
 * Returns whether it was taken.
 * @param {Question} question
 * @param {string} text
 */
async function send(question, text) {
  try {
    if (question.isSecret) await ask({ is_private: {} });
    await question.answer(text);
    return true;
  } catch (error) {
    notice(reason(error));
    return false;
  }
}

/** @param {Question} question */
function describeTerms({ fallback, secondsLeft }) {
  const byDefault = fallback === null ? "" : `default: ${fallback || "(empty)"}`;
  if (secondsLeft === null) return byDefault;
  return `${wholeSeconds(secondsLeft)} left, then ${byDefault ? `the ${byDefault}` : "it fails"}`;
}
