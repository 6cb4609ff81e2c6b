// Uploading files and whole folders.
import { CONFLICT, RequestError, UNREACHABLE, address, get, post } from "./api.js";
import { ask } from "./dialogs.js";
import { element } from "./dom.js";
import { count, join, shown, size } from "./format.js";
import { runTask } from "./tasks.js";

/** @typedef {{folder: string, name: string, file?: File}} Item With no file, a folder. Parents come first. */

/** @param {FileSystemEntry} entry @param {string} folder @param {Item[]} items */
async function collect(entry, folder, items) {
  const { name } = entry;
  if (entry.isFile) {
    const file = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
    items.push({ folder, name, file });
    return;
  }
  items.push({ folder, name });
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    for (const child of some) await collect(child, join(folder, name), items);
  }
}

/**
 * Call it during the event, after which the browser hides what was dropped.
 * @param {DataTransfer} dropped @param {string} folder
 */
export async function droppedItems(dropped, folder) {
  const things = [...dropped.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  /** @type {Item[]} */
  const items = [];
  for (const { entry, file } of things) {
    if (entry) await collect(entry, folder, items);
    else if (file) items.push({ folder, name: file.name, file });
  }
  return items;
}

/**
 * fetch() reports no progress of an upload.
 * @param {string} url @param {File} file @param {import("./api.js").Watcher} watcher
 */
function send(url, file, { signal, progress }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", url);
    request.responseType = "json";
    request.upload.onprogress = (event) => progress(event.loaded, event.total);
    request.onloadend = () => {
      if (request.status === 200) resolve(null);
      else reject(new RequestError(request.response ? request.response.failure : UNREACHABLE, request.status));
    };
    signal.onabort = () => request.abort();
    request.send(file);
  });
}

/**
 * @param {string} volume @param {Item[]} items
 * @param {Item[]} agreed Only these, and what is inside them, may replace a file.
 * @param {import("./api.js").Watcher} watcher
 */
async function sendAll(volume, items, agreed, { signal, progress }) {
  const total = items.reduce((sum, { file }) => sum + (file ? file.size : 0), 0);
  const replaceable = new Set(agreed.map(({ folder, name }) => join(folder, name)));
  let done = 0;
  for (const { folder, name, file } of items) {
    signal.throwIfAborted();
    if (replaceable.has(folder)) replaceable.add(join(folder, name));
    const replace = replaceable.has(join(folder, name));
    if (file) {
      const url = address("upload", { volume, folder, name, replace });
      await send(url, file, { signal, progress: (sent) => progress(done + sent, total) });
      done += file.size;
    } else {
      await post("mkdir", { volume, folder, name }).catch((error) => {
        if (error.status !== CONFLICT) throw error;
      });
    }
  }
  return `Uploaded ${size(total)}.`;
}

/** @param {string} volume @param {string} folder @param {Promise<Item[]> | Item[]} found */
export function upload(volume, folder, found) {
  return runTask("Uploading", async (watcher) => {
    const [items, listing] = await Promise.all([found, get("list", { volume, folder })]);
    const present = new Set([...listing.folders, ...listing.files]);
    const taken = items.filter((item) => item.folder === folder && present.has(item.name));
    const subject = taken.length === 1 ? `“${shown(taken[0].name)}” exists` : `${count(taken.length, "item")} exist`;
    const text = element("p", "wrap", `${subject} here already. Files of the same name will be lost.`);
    if (taken.length && !(await ask({ title: "Replace?", action: "Replace", danger: true }, text))) {
      return "Nothing was uploaded.";
    }
    return sendAll(volume, items, taken, watcher);
  });
}
