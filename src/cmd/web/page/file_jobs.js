// Jobs on the selected files. Each function ends when its job does.
import { get, runJob } from "./api.js";
import { ask, textInput } from "./dialogs.js";
import { button, element, field } from "./dom.js";
import { count, duration, join, message, shown, size } from "./format.js";
import { runTask } from "./tasks.js";

/** @typedef {{volume: string, folder: string, names: string[]}} Selection */

const SHOWN_DIGESTS = 200;

/** @param {Selection} selection */
function pathsOf({ folder, names }) {
  return names.map((name) => `/${join(folder, name)}`);
}

/** @param {Selection} selection */
export function subjectOf({ names }) {
  return names.length === 1 ? `“${shown(names[0])}”` : count(names.length, "item");
}

/**
 * @param {string} verb @param {Selection} selection @param {object} order
 * @param {(result: any) => string} summarize
 */
function run(verb, selection, order, summarize) {
  return runTask(`${verb} ${subjectOf(selection)}`, async (watcher) => {
    const { result, failure, elapsed } = await runJob(selection.volume, order, watcher);
    if (failure) throw new Error(failure);
    return `${summarize(result)} in ${duration(elapsed)}.`;
  });
}

/** @param {string} name @param {string[]} options */
function menu(name, options) {
  return element("select", { name }, ...options.map((option) => element("option", "", option)));
}

/** @param {string} algorithm @param {{name: string, digest: string}[]} files */
function showDigests(algorithm, files) {
  const lines = files.map(({ digest, name }) => `${digest}  ${shown(name.slice(1))}\n`);
  const more =
    lines.length > SHOWN_DIGESTS && element("p", "dim", `and ${count(lines.length - SHOWN_DIGESTS, "other")}`);
  const copy = button("Copy all", null, () =>
    navigator.clipboard.writeText(lines.join("")).then(
      () => (copy.textContent = "Copied"),
      (error) => (copy.textContent = message(error))
    )
  );
  const text = element("div", "mono wrap", lines.slice(0, SHOWN_DIGESTS).join(""));
  ask({ title: `Digests (${algorithm})` }, text, more, element("div", "", copy));
}

/** @param {Selection} selection */
export async function hash(selection) {
  const algorithm = menu("algorithm", ["sha256", "blake3", "xxh3", "sha1", "md5", "crc32"]);
  const hint = "blake3 and xxh3 are far faster on a large file.";
  if (!(await ask({ title: `Hash ${subjectOf(selection)}`, action: "Hash" }, field("Algorithm", algorithm, hint))))
    return;
  const order = { op: "hash", algorithm: algorithm.value, paths: pathsOf(selection) };
  await run("Hashing", selection, order, ({ files }) => {
    showDigests(algorithm.value, files);
    return `Hashed ${count(files.length, "file")}`;
  });
}

/**
 * Gives the path of a new name in the selection's folder, so that a job overwrites nothing.
 * @param {Selection} selection @param {string} name
 */
async function newPath({ volume, folder }, name) {
  const { folders, files } = await get("list", { volume, folder });
  if (name.includes("/") || [".", ".."].includes(name)) throw new Error("Give a name with no slash.");
  if (folders.includes(name) || files.includes(name)) throw new Error(`“${name}” exists already.`);
  return `/${join(folder, name)}`;
}

/** @param {Selection} selection */
export async function archive(selection) {
  const name = textInput(selection.names.length === 1 ? selection.names[0] : "archive");
  const format = menu("format", ["zip", "tar.zst", "tar.gz", "tar.lz4", "tar"]);
  let output = "";
  const perform = async () => (output = await newPath(selection, `${name.value}.${format.value}`));
  const question = { title: `Archive ${subjectOf(selection)}`, action: "Archive", perform };
  if (!(await ask(question, field("Name", name), field("Format", format)))) return;
  const order = { op: "archive.compress", output, directory: `/${selection.folder}`, paths: selection.names };
  await run(
    "Archiving",
    selection,
    order,
    (result) => `Packed ${size(result.input_bytes)} into ${size(result.output_bytes)}`
  );
}

/** @param {Selection} selection */
export async function extract(selection) {
  const name = textInput(selection.names[0].replace(/(\.tar)?\.\w+$/i, "") || "extracted");
  let folder = "";
  const perform = async () => (folder = await newPath(selection, name.value));
  const question = { title: `Extract ${subjectOf(selection)}`, action: "Extract", perform };
  if (!(await ask(question, field("Into a new folder", name)))) return;
  const order = { op: "archive.extract", archive: pathsOf(selection)[0], output_dir: folder };
  await run("Extracting", selection, order, (result) => `Made ${count(result.members, "item")}`);
}

/** @param {Selection} selection */
export function fetchFiles(selection) {
  const order = { op: "fetch", paths: pathsOf(selection) };
  return run(
    "Fetching",
    selection,
    order,
    (result) => `Put ${size(result.resident_bytes)} of ${size(result.total_bytes)} on the card`
  );
}

/** @param {Selection} selection */
export function evict(selection) {
  const order = { op: "evict", paths: pathsOf(selection) };
  return run("Evicting", selection, order, (result) => `Took ${size(result.evicted_bytes)} off the card`);
}
