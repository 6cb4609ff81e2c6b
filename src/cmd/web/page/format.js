// Numbers and names as people read them. A byte of a name that is not UTF-8 is held as the lone
// surrogate U+DC00 plus that byte, as in all of vramfs's JSON.

export const MIB = 2 ** 20;
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.max(Math.floor(Math.log2(bytes + 0.5) / 10), 0);
  const value = bytes / 1024 ** power;
  return `${value >= 100 || !power ? Math.round(value) : Number(value.toPrecision(3))} ${UNITS[power]}`;
}

/** @param {number} bytes */
export function rate(bytes) {
  return `${size(bytes)}/s`;
}

/**
 * Reads a size as vramfs prints it, such as 21.5G. Anything else gives NaN.
 * @param {string} text
 */
export function parseSize(text) {
  return parseFloat(text) * 1024 ** ("KMGT".indexOf(text.slice(-1)) + 1);
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1) return "under 1 ms";
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

/** @param {number} seconds Since 1970. */
export function date(seconds) {
  return new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/**
 * Spells out invalid bytes, and characters that would be invisible or reorder the text.
 * @param {string} text
 */
export function shown(text) {
  return text.replace(/[\udc80-\udcff\u202a-\u202e\u2066-\u2069]|[^\P{Cc}\t]/gu, (character) => {
    const code = character.charCodeAt(0);
    const hex = code.toString(16);
    return code > 0xff && code < 0xdc00 ? `\\u${hex}` : `\\x${hex.padStart(2, "0").slice(-2)}`;
  });
}

/**
 * For a message, which may have several lines.
 * @param {unknown} error
 */
export function message(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.trim().split("\n").map(shown).join("\n");
}

/** @param {string} character One code point. */
export function utf8Length(character) {
  const code = character.codePointAt(0) || 0;
  if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) return 1;
  return code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || "/";
}

/** @param {string} folder From the volume's root, which is "". @param {string} name */
export function join(folder, name) {
  return folder ? `${folder}/${name}` : name;
}
