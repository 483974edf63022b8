// Follows the daemon's stream of changes, and takes it up again where it broke off.

import { request, WrongAddress } from "./server.js";

/** The daemon sends something about each second. */
const LONGEST_SILENCE_MS = 6000;
const RETRY_MS = 1000;

/**
 * @typedef {object} Listener
 * @property {(batch: Batch, isFirst: boolean) => void} batch
 * @property {() => void} lost It will be tried again.
 * @property {(cause: string) => void} stopped
 * @property {() => void} refused
 */

/**
 * @param {string | null} session
 * @param {Listener} listener
 * @param {AbortSignal} unwanted
 */
export async function follow(session, listener, unwanted) {
  /** @type {"latest" | { since: object }} */
  let part = "latest";
  while (!unwanted.aborted) {
    try {
      for await (const message of messages({ session, part }, unwanted)) {
        if (unwanted.aborted) return;
        listener.batch(message.timeline, part === "latest");
        if (message.stopped) return listener.stopped(message.stopped);
        part = { since: message.timeline.cursor };
      }
    } catch (error) {
      if (unwanted.aborted) return;
      if (error instanceof WrongAddress) return listener.refused();
      console.warn("the feed broke off:", error);
    }
    if (!unwanted.aborted) listener.lost();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/**
 * @param {object} wanted
 * @param {AbortSignal} unwanted
 * @returns {AsyncGenerator<{ timeline: Batch, stopped: string | null }>}
 */
async function* messages(wanted, unwanted) {
  const ending = new AbortController();
  const signal = AbortSignal.any([unwanted, ending.signal]);
  const watch = () => setTimeout(() => ending.abort(), LONGEST_SILENCE_MS);
  let watchdog = watch();
  try {
    const { body } = await request("feed", {
      method: "POST",
      body: JSON.stringify(wanted),
      signal,
    });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      yield* lines.map((line) => JSON.parse(line));
    }
  } finally {
    clearTimeout(watchdog);
    ending.abort();
  }
}
