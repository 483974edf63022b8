// Requests to the daemon.

if (location.hash) sessionStorage.token = location.hash.slice(1);
history.replaceState(null, "", "/");
// An address that differs only in its token loads no new page by itself.
addEventListener("hashchange", () => location.reload());

/** Longer than the daemon takes over anything, even a forced cancel. */
const PATIENCE_MS = 20_000;

export class WrongAddress extends Error {}

/** @param {string} path */
export function address(path) {
  return `/${sessionStorage.token}/${path}`;
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
export async function request(path, options = {}) {
  const response = await fetch(address(path), options).catch((cause) => {
    throw new Error("The daemon does not answer.", { cause });
  });
  if (response.status === 403) throw new WrongAddress(await response.text());
  if (response.status === 404) throw new Error("It is no longer kept.");
  if (!response.ok) throw new Error(`The daemon refused that (${response.status}).`);
  return response;
}

/**
 * Throws the daemon's own words if it refuses.
 * @param {object} question
 */
export async function ask(question) {
  const body = JSON.stringify(question);
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const reply = await (await request("ask", { method: "POST", body, signal })).json();
  const isAboutRequest = !reply.task_id && reply.verdict !== "ok";
  if (isAboutRequest) throw new Error(reply.notes.join(" "));
  return reply;
}
