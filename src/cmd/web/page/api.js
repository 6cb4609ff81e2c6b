// Requests to the server. Addresses are relative, so that each starts with the secret.

/** @typedef {Record<string, string | number | boolean>} Arguments A false one is left out. */
/** @typedef {{exit_status: number, output: string, errors: string}} Outcome Of a program. */

export class RequestError extends Error {
  /** @param {string} text @param {number} status 0 if the server did not answer. */
  constructor(text, status) {
    super(text);
    this.status = status;
  }
}

export const CONFLICT = 409;
export const UNREACHABLE = "vramctl web does not answer.";

/**
 * Like encodeURIComponent(), but it turns a name back into its own bytes.
 * @param {string} text
 */
export function encode(text) {
  return [...text]
    .map((character) =>
      /[\ud800-\udfff]/u.test(character)
        ? `%${character.charCodeAt(0).toString(16).slice(2)}`
        : encodeURIComponent(character)
    )
    .join("");
}

/** @param {string} name @param {Arguments} values */
export function address(name, values) {
  const given = Object.entries(values).filter(([, value]) => value !== false);
  return `api/${name}?${given.map(([key, value]) => `${key}=${encode(String(value))}`).join("&")}`;
}

/**
 * @param {string} method @param {string} name @param {Arguments} values @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function request(method, name, values, options) {
  const response = await fetch(address(name, values), { method, ...options }).catch(() => {
    throw new RequestError(UNREACHABLE, 0);
  });
  const answer = await response.json();
  if (!response.ok) throw new RequestError(answer.failure, response.status);
  return answer;
}

/** @param {string} name @param {Arguments} values @param {number} [patience] In milliseconds. */
export function get(name, values = {}, patience) {
  const controller = new AbortController();
  const timer = patience && setTimeout(() => controller.abort(), patience);
  return request("GET", name, values, { signal: controller.signal }).finally(() => clearTimeout(timer));
}

/** @param {string} name @param {Arguments} values @param {string} [body] */
export function post(name, values = {}, body) {
  return request("POST", name, values, { body });
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * @typedef {object} Watcher
 * @property {AbortSignal} signal Cancels the work.
 * @property {(done: number, total: number) => void} progress
 */

/**
 * Runs a background job of the daemon; vramfs(5) describes `order`. A job that is refused or
 * cancelled throws. One that fails gives its result, with `failure` set.
 * @param {string} volume @param {object} order @param {Watcher} watcher
 * @returns {Promise<{result: any, failure: string, elapsed: number, bytes: number}>}
 */
export async function runJob(volume, order, watcher) {
  const job = { volume, id: `web-${crypto.getRandomValues(new Uint32Array(2)).join("-")}` };
  let status = await post("job", job, JSON.stringify(order));
  try {
    for (let pause = 4; ["queued", "running"].includes(status.state); pause = Math.min(2 * pause, 200)) {
      watcher.progress(status.done_bytes, status.total_bytes);
      if (watcher.signal.aborted) await post("job-cancel", job);
      await sleep(pause);
      status = await get("job", job);
    }
    if (status.state === "cancelled") throw new Error("Cancelled");
    if (!status.operation) throw new Error(status.error);
    const failure = status.state === "failed" ? status.error || "The job failed." : "";
    const result = await get("job-result", job).catch((error) => {
      throw failure ? new Error(failure) : error;
    });
    return { result, failure, elapsed: status.elapsed_ms, bytes: status.done_bytes };
  } finally {
    await post("job-forget", job).catch(() => null);
  }
}
