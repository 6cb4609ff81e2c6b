// The machine that the server runs on: its cards, its volumes and the user's home.
import { get } from "./api.js";
import { element } from "./dom.js";
import { MIB, parseSize, size } from "./format.js";

/** @typedef {{index: number, gpu: boolean, name: string, memory: number, free: number}} Device `free` may be NaN. */

/**
 * One volume of `vramctl list --json`.
 * @typedef {object} Listed
 * @property {string} mount
 * @property {"ok" | "degraded" | "lost" | "saving" | "stopped" | "dead" | "unresponsive"} state
 * @property {number} [pid] Only if the daemon answers, like all that follows but `at_login`.
 * @property {string} [device]
 * @property {number} [total_bytes]
 * @property {number} [used_bytes]
 * @property {string} [image]
 * @property {string} [image_error]
 * @property {string} [backing]
 * @property {boolean} [at_login]
 */

const LIST_PATIENCE_MS = 8000;

/** @returns {Promise<Listed[]>} */
export async function listVolumes() {
  const { output, errors } = await get("volumes", {}, LIST_PATIENCE_MS);
  if (!output) throw new Error(errors);
  return JSON.parse(output).volumes;
}

/**
 * Whether these can be one volume, and not one that has replaced the other at its folder.
 * @param {Listed} one @param {Listed} other
 */
export function isSameVolume(one, other) {
  return one.mount === other.mount && (!one.pid || !other.pid || one.pid === other.pid);
}

/** @returns {Promise<Device[]>} */
export async function listDevices() {
  const { exit_status: failed, output, errors } = await get("devices");
  if (failed) throw new Error(errors);
  return [.../** @type {string} */ (output).matchAll(/^(\d+) +(\w+) +(\S+) +(.*?) +(\S+)$/gm)].map(
    ([, index, type, memory, name, free]) => ({
      index: Number(index),
      gpu: type === "gpu",
      name,
      memory: parseSize(memory),
      free: parseSize(free),
    })
  );
}

/**
 * Replaces a leading ~ as a shell would.
 * @param {string} path
 */
export async function expandHome(path) {
  const whole = /^~(\/|$)/.test(path) ? (await get("home")).home + path.slice(1) : path;
  return whole.replace(/\/+/g, "/").replace(/(.)\/$/, "$1");
}

/** A slider whose steps grow with the size, so that small sizes can be chosen on a large card. */
export function sizeSlider() {
  /** @type {number[]} */
  let sizes = [];
  const input = element("input", { type: "range", name: "size", "aria-label": "Size" });
  const label = element("output", "figure");
  const bytes = () => sizes[Number(input.value)];
  input.oninput = () => {
    label.value = size(bytes());
    input.setAttribute("aria-valuetext", label.value);
  };
  return {
    node: element("div", "stack tight", label, input),
    bytes,
    /** @param {number} least @param {number} most @param {number} wanted */
    limit(least, most, wanted) {
      const chosen = Math.max(Math.min(wanted, most), least);
      const steps = new Set([chosen]);
      for (let step = 16 * MIB; step <= most; step += 2 ** Math.floor(Math.log2(step)) / 4) {
        if (step >= least) steps.add(step);
      }
      sizes = [...steps].sort((a, b) => a - b);
      Object.assign(input, { max: sizes.length - 1, value: sizes.indexOf(chosen) });
      input.dispatchEvent(new Event("input"));
    },
  };
}
