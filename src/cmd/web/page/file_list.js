// A list of files of any length. Only the rows in view exist, and only their details are fetched.
import { element, fill, icon } from "./dom.js";
import { date, shown, size } from "./format.js";

/** @typedef {{size: number, mtime: number, regular: boolean, resident_bytes?: number, kept?: boolean}} Details */
/** @typedef {{name: string, folder: boolean, details?: Details | null, asked?: boolean}} Entry */

const ROW_HEIGHT = 36; // as in style.css
const SPARE_ROWS = 6;
const DETAILS_AT_ONCE = 100;

/** @param {Details} details */
function residency({ resident_bytes: resident, size: whole, kept }) {
  if (resident === undefined || !whole) return "";
  return kept ? "kept" : `${Math.floor((100 * Math.min(resident, whole)) / whole)}%`;
}

export class FileList {
  /**
   * @param {object} handlers
   * @param {(names: string[]) => Promise<(Details | null)[]>} handlers.describe
   * @param {(entry: Entry) => void} handlers.open
   * @param {() => void} handlers.selectionChanged
   */
  constructor(handlers) {
    this.handlers = handlers;
    /** @type {Entry[]} */
    this.entries = [];
    /** @type {Set<Entry>} */
    this.selected = new Set();
    this.active = 0;
    this.anchor = 0;
    this.describing = false;
    this.rows = element("div", { role: "presentation" });
    const roles = { role: "listbox", "aria-label": "Files", "aria-multiselectable": true };
    this.node = element("div", { className: "scroller", tabIndex: 0, ...roles }, this.rows);
    this.node.onscroll = () => this.draw();
    this.node.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  /**
   * Names that were selected stay so.
   * @param {Entry[]} entries
   */
  show(entries, fromTop = false) {
    const names = new Set(fromTop ? [] : [...this.selected].map((entry) => entry.name));
    this.entries = entries;
    this.selected = new Set(names.size ? entries.filter((entry) => names.has(entry.name)) : []);
    this.active = this.anchor = fromTop ? 0 : Math.max(Math.min(this.active, entries.length - 1), 0);
    this.rows.style.height = `${entries.length * ROW_HEIGHT}px`;
    if (fromTop) this.node.scrollTop = 0;
    this.draw();
    this.handlers.selectionChanged();
  }

  inView() {
    const first = Math.max(Math.floor(this.node.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const length = Math.ceil(this.node.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    return { first, entries: this.entries.slice(first, first + length) };
  }

  draw() {
    const { first, entries } = this.inView();
    fill(this.rows, ...entries.map((entry, i) => this.row(entry, first + i)));
    this.node.setAttribute("aria-activedescendant", `entry-${this.active}`);
    this.describe(entries.filter((entry) => !entry.asked).slice(0, DETAILS_AT_ONCE));
  }

  /** @param {Entry[]} entries */
  async describe(entries) {
    if (this.describing || !entries.length) return;
    this.describing = true;
    const found = await this.handlers.describe(entries.map((entry) => entry.name)).catch(() => []);
    entries.forEach((entry, i) => Object.assign(entry, { details: found[i], asked: true }));
    this.describing = false;
    this.draw();
  }

  /** @param {Entry} entry @param {number} index */
  row(entry, index) {
    const { details } = entry;
    const row = element(
      "div",
      {
        id: `entry-${index}`,
        className: `entry ${entry.folder ? "folder" : ""} ${index === this.active ? "active" : ""}`,
        role: "option",
        "aria-selected": this.selected.has(entry),
        "aria-posinset": index + 1,
        "aria-setsize": this.entries.length,
      },
      icon(entry.folder ? "folder" : "file"),
      element("span", "clip", shown(entry.name)),
      element("span", "", details && residency(details)),
      element("span", "", details && details.regular && size(details.size)),
      element("span", "", details && date(details.mtime))
    );
    row.style.top = `${index * ROW_HEIGHT}px`;
    // The row is replaced at the first press, so it would get no click or double click.
    row.onmousedown = (event) => {
      if (event.button) return;
      event.preventDefault();
      this.node.focus();
      if (event.detail === 2) this.handlers.open(entry);
      else this.select(index, event.shiftKey, event.ctrlKey || event.metaKey);
    };
    return row;
  }

  /** @param {number} index @param {boolean} extend @param {boolean} toggle */
  select(index, extend, toggle) {
    this.active = index;
    if (!extend) this.anchor = index;
    if (!toggle) {
      this.selected = new Set(this.entries.slice(Math.min(this.anchor, index), Math.max(this.anchor, index) + 1));
    } else if (!this.selected.delete(this.entries[index])) {
      this.selected.add(this.entries[index]);
    }
    this.draw();
    this.handlers.selectionChanged();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const page = Math.floor(this.node.clientHeight / ROW_HEIGHT);
    const last = this.entries.length - 1;
    /** @type {Record<string, number>} */
    const steps = {
      ArrowDown: Number(this.selected.size > 0),
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: last,
      Home: -last,
    };
    if (last < 0) return;
    if (event.key in steps) {
      this.active = Math.max(Math.min(this.active + steps[event.key], last), 0);
      const top = this.active * ROW_HEIGHT;
      this.node.scrollTop = Math.min(Math.max(this.node.scrollTop, top + ROW_HEIGHT - this.node.clientHeight), top);
      if (event.ctrlKey) this.draw();
      else this.select(this.active, event.shiftKey, false);
    } else if (event.key === " ") {
      this.select(this.active, false, true);
    } else if (event.key === "a" && event.ctrlKey) {
      this.anchor = last;
      this.select(0, true, false);
    } else if (event.key === "Enter") {
      this.handlers.open(this.entries[this.active]);
    } else {
      return;
    }
    event.preventDefault();
  }
}
