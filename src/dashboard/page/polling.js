// For what costs the daemon or a session work to find out, and so is not in the feed.

import { isLive } from "./connection.js";

/** A look takes about this share of the time at most, so that it slows no one else. */
const SHARE = 1 / 20;
const LONGEST_PAUSE_MS = 10_000;

/**
 * Calls `look` again and again while `panel` can be seen. Returns a way to have it called at once.
 * @param {HTMLElement} panel
 * @param {number} pauseMs
 * @param {() => Promise<void>} look
 */
export function poll(panel, pauseMs, look) {
  let alarm = Promise.withResolvers();
  const wake = () => alarm.resolve(null);
  panel.closest("details")?.addEventListener("toggle", wake);
  document.addEventListener("visibilitychange", wake);
  (async () => {
    for (;;) {
      alarm = Promise.withResolvers();
      const started = performance.now();
      if (isLive() && !document.hidden && panel.checkVisibility()) {
        await look().catch((error) => console.warn("a look failed:", error));
      }
      const rest = Math.min((performance.now() - started) / SHARE, LONGEST_PAUSE_MS);
      const timer = setTimeout(wake, Math.max(pauseMs, rest));
      await alarm.promise;
      clearTimeout(timer);
    }
  })();
  return wake;
}
