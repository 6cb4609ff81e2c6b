// The file browser.
import { address, get, post } from "./api.js";
import { ask, textInput } from "./dialogs.js";
import { alertBox, button, element, emptyState, field, fill } from "./dom.js";
import * as jobs from "./file_jobs.js";
import { FileList } from "./file_list.js";
import { baseName, count, join, message, shown } from "./format.js";
import { runTask } from "./tasks.js";
import { droppedItems, upload } from "./upload.js";

/** @typedef {import("./file_list.js").Entry} Entry */

const collator = new Intl.Collator([], { numeric: true });

/** @param {string[]} names @param {boolean} folder @returns {Entry[]} */
function sorted(names, folder) {
  return names.sort(collator.compare).map((name) => ({ name, folder }));
}

export class FilesView {
  /** @param {string} volume @param {string} backing The folder that it stands in front of, or "". */
  constructor(volume, backing) {
    const backed = Boolean(backing);
    this.volume = volume;
    this.backing = backing;
    this.folder = "";
    /** @type {Entry[]} */
    this.entries = [];
    this.loads = 0;
    this.list = new FileList({
      describe: (names) => get("details", { volume, folder: this.folder, names: names.join("/"), residency: backed }),
      open: (entry) => (entry.folder ? this.load(join(this.folder, entry.name)) : this.download(entry.name)),
      selectionChanged: () => this.enableActions(),
    });
    this.crumbs = element("nav", { className: "row", "aria-label": "Folder" });
    this.filter = element("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name" });
    this.filter.oninput = () => this.show(true);
    this.notice = element("div");
    this.summary = element("p", "dim small");
    this.actions = this.makeActions(backed);

    const titles = ["", "Name", backed ? "On the card" : "", "Size", "Modified"];
    const head = element("div", "entry head", ...titles.map((title) => element("span", "", title)));
    const box = element("div", "card files", head, this.notice, this.list.node);
    box.onkeydown = (event) => this.press(event);
    this.acceptDrops(box);
    this.node = element(
      "div",
      "stack",
      element("div", "row apart", this.crumbs, this.makeTools()),
      element("div", "row", ...this.actions.map((action) => action.node)),
      box,
      this.summary
    );
  }

  makeTools() {
    const picker = element("input", { type: "file", multiple: true, hidden: true });
    picker.onchange = () => {
      const items = [...(picker.files || [])].map((file) => ({ folder: this.folder, name: file.name, file }));
      picker.value = "";
      this.reloadAfter(upload(this.volume, this.folder, items));
    };
    return element(
      "div",
      "row",
      this.filter,
      button("Refresh", "refresh", () => this.load()),
      button("New folder", "folder", () => this.reloadAfter(this.makeFolder())),
      button("Upload", "upload", () => picker.click(), "primary"),
      picker
    );
  }

  /** @param {boolean} backed */
  makeActions(backed) {
    /** @typedef {(entries: Entry[]) => boolean} Test */
    /** @type {Test} */
    const some = (entries) => entries.length > 0;
    /** @type {Test} */
    const oneFile = (entries) => entries.length === 1 && !entries[0].folder;
    /** @type {[string, import("./dom.js").IconName, Test, (selection: jobs.Selection) => unknown][]} */
    const table = [
      ["Download", "download", oneFile, ({ names }) => this.download(names[0])],
      ["Rename", "pencil", (entries) => entries.length === 1, (selection) => this.rename(selection)],
      ["Delete", "trash", some, (selection) => this.remove(selection)],
      ["Hash", "hash", some, jobs.hash],
      ["Archive", "archive", some, jobs.archive],
      ["Extract", "folder", oneFile, jobs.extract],
    ];
    if (backed) table.push(["Fetch", "chip", some, jobs.fetchFiles], ["Evict", "eject", some, jobs.evict]);
    return table.map(([label, picture, applies, act]) => {
      const onclick = () => {
        const names = [...this.list.selected].map((entry) => entry.name);
        this.reloadAfter(act({ volume: this.volume, folder: this.folder, names }));
      };
      return { label, applies, node: button(label, picture, onclick, "quiet") };
    });
  }

  enableActions() {
    const selected = [...this.list.selected];
    for (const { node, applies } of this.actions) node.disabled = !applies(selected);
    const chosen = selected.length ? `, ${selected.length.toLocaleString("en")} selected` : "";
    this.summary.textContent = count(this.list.entries.length, "item") + chosen;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === "Backspace") this.load(this.folder.split("/").slice(0, -1).join("/"));
    const label = { Delete: "Delete", F2: "Rename" }[event.key];
    for (const action of this.actions) if (action.label === label) action.node.click();
  }

  /** @param {HTMLElement} box */
  acceptDrops(box) {
    box.ondragover = (event) => {
      event.preventDefault();
      box.classList.add("dropping");
    };
    box.ondragleave = () => box.classList.remove("dropping");
    box.ondrop = (event) => {
      event.preventDefault();
      box.classList.remove("dropping");
      if (event.dataTransfer) {
        this.reloadAfter(upload(this.volume, this.folder, droppedItems(event.dataTransfer, this.folder)));
      }
    };
  }

  /** @param {unknown} work */
  async reloadAfter(work) {
    await work;
    if (this.node.isConnected) await this.load();
  }

  async load(folder = this.folder) {
    const turn = ++this.loads;
    const moved = folder !== this.folder;
    const listing = await get("list", { volume: this.volume, folder }).catch((error) => ({ error }));
    if (turn !== this.loads) return;
    this.folder = folder;
    this.entries = listing.error ? [] : [...sorted(listing.folders, true), ...sorted(listing.files, false)];
    if (moved) this.filter.value = "";
    const parts = folder ? folder.split("/") : [];
    const crumbs = [baseName(this.volume), ...parts].map((name, depth) =>
      button(shown(name), depth ? "folder" : "chip", () => this.load(parts.slice(0, depth).join("/")), "quiet")
    );
    const focused = document.activeElement;
    fill(this.crumbs, ...crumbs);
    this.show(moved);
    // The button that led here may have been replaced or disabled, which would drop the focus.
    if (focused && (!focused.isConnected || focused.matches(".quiet:disabled"))) this.list.node.focus();
    if (listing.error) fill(this.notice, emptyState("alert", "This folder cannot be read", message(listing.error)));
  }

  /** @param {boolean} fromTop */
  show(fromTop) {
    const wanted = this.filter.value.toLowerCase();
    const entries = this.entries.filter((entry) => !wanted || entry.name.toLowerCase().includes(wanted));
    const nothing = this.entries.length
      ? emptyState("search", "No name matches", "Change the filter to see more.")
      : emptyState("upload", "This folder is empty", "Drag files or folders here to upload them.");
    fill(this.notice, !entries.length && nothing);
    this.list.show(entries, fromTop);
  }

  /** @param {string} name */
  download(name) {
    const href = address("download", { volume: this.volume, path: join(this.folder, name) });
    element("a", { href, download: shown(name) }).click();
  }

  makeFolder() {
    const name = textInput("");
    const perform = () => post("mkdir", { volume: this.volume, folder: this.folder, name: name.value });
    return ask({ title: "New folder", action: "Create", perform }, field("Name", name));
  }

  /** @param {jobs.Selection} selection */
  rename(selection) {
    const { volume, folder, names } = selection;
    const to = textInput(names[0]);
    const perform = () => post("rename", { volume, folder, name: names[0], to: to.value });
    return ask({ title: `Rename ${jobs.subjectOf(selection)}`, action: "Rename", perform }, field("Name", to));
  }

  /** @param {jobs.Selection} selection */
  async remove(selection) {
    const { volume, folder, names } = selection;
    const subject = jobs.subjectOf(selection);
    const text = element("p", "", "Folders are deleted with all that is in them. This cannot be undone.");
    const onDisk =
      this.backing &&
      alertBox(`This deletes from ${shown(this.backing)} too.`, "To free only the card, cancel and choose Evict.");
    if (!(await ask({ title: `Delete ${subject}?`, action: "Delete", danger: true }, onDisk, text))) return;
    await runTask(`Deleting ${subject}`, async ({ signal }) => {
      for (const name of names) {
        signal.throwIfAborted();
        await post("remove", { volume, folder, name });
      }
    });
  }
}
