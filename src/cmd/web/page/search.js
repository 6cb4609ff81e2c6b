// Searching a volume. One job counts the matching lines of all files, and a second fetches the few
// that are shown.
import { runJob } from "./api.js";
import { alertBox, button, choice, element, emptyState, fill, icon } from "./dom.js";
import { count, duration, message, shown, size, utf8Length } from "./format.js";

const FILES_AT_ONCE = 20;
const LINES_OF_A_FILE = 50;
const LINE_CHARACTERS = 400;
const LEAD_BYTES = 80; // that are shown before a late first match

/** @typedef {{line: number, text: string, matches?: {start: number, end: number}[]}} Line Places are in bytes. */
/** @typedef {{name: string, count?: number, error?: string, binary?: boolean, lines?: Line[]}} Found */

/** @param {Line} line */
function highlighted({ line, text, matches = [] }) {
  const from = matches.length && matches[0].end > LINE_CHARACTERS ? matches[0].start - LEAD_BYTES : 0;
  const runs = [{ marked: false, text: from > 0 ? "…" : "" }];
  let [at, next, taken] = [0, 0, 0];
  for (const character of text.replace(/\r$/, "")) {
    while (next < matches.length && matches[next].end <= at) next++;
    const marked = next < matches.length && matches[next].start <= at;
    at += utf8Length(character);
    if (at <= from) continue;
    if (marked !== runs[runs.length - 1].marked) runs.push({ marked, text: "" });
    runs[runs.length - 1].text += ++taken > LINE_CHARACTERS ? "…" : character;
    if (taken > LINE_CHARACTERS) break;
  }
  const parts = runs.map((run) => (run.marked ? element("mark", "", shown(run.text)) : shown(run.text)));
  return element("div", "line mono", element("span", "", String(line)), element("span", "wrap", ...parts));
}

/** @param {Found} file @param {number} total */
function fileCard({ name, error, binary, lines = [] }, total) {
  const title = element("h2", "", shown(name.replace(/^\/+/, "")));
  const rest = total > lines.length && `${count(total - lines.length, "more line")} not shown`;
  const note = error ? shown(error) : binary ? "This is a binary file." : rest;
  return element(
    "section",
    "card stack tight",
    element("div", "row apart", title, element("span", "badge", count(total, "line"))),
    element("div", "", ...lines.map(highlighted)),
    note && element("p", "dim small", note)
  );
}

/** @param {string} volume */
export function searchView(volume) {
  const pattern = element("input", {
    type: "search",
    name: "pattern",
    className: "grow",
    required: true,
    placeholder: "Text to find in all files",
    "aria-label": "Text to find",
  });
  const folder = element("input", {
    type: "text",
    name: "within",
    placeholder: "In this folder only",
    "aria-label": "Folder to search",
  });
  const [anyCase, words, regular] = ["case", "words", "regular"].map((name) =>
    element("input", { type: "checkbox", name })
  );
  const status = element("div", { className: "stack tight", role: "status" });
  const results = element(
    "div",
    "stack",
    emptyState("search", "Search inside every file", "The card reads the files where they lie.")
  );
  let controller = new AbortController();

  /** @param {object} order @param {Found[]} files @param {AbortSignal} signal */
  async function showFiles(order, files, signal) {
    const some = files.slice(0, FILES_AT_ONCE);
    if (!some.length) return;
    const totals = new Map(some.map((file) => [file.name, file.count]));
    const wanted = { ...order, paths: [...totals.keys()], color: "always", max_count: LINES_OF_A_FILE };
    const { result } = await runJob(volume, wanted, { signal, progress: () => null });
    signal.throwIfAborted();
    results.append(...result.files.map((/** @type {Found} */ file) => fileCard(file, totals.get(file.name) || 0)));
    const rest = files.slice(FILES_AT_ONCE);
    const more = button(`Show more of ${count(rest.length, "other file")}`, null, () => {
      more.remove();
      showFiles(order, rest, signal).catch((error) => results.append(alertBox("The search failed.", message(error))));
    });
    if (rest.length) results.append(more);
  }

  /** @param {AbortSignal} signal */
  async function search(signal) {
    const syntax = regular.checked ? "extended_regexp" : "fixed_strings";
    const order = {
      op: "search",
      pattern: pattern.value,
      locale: "C.UTF-8",
      [syntax]: true,
      ignore_case: anyCase.checked,
      word_regexp: words.checked,
    };
    const meter = element("progress", { className: "grow", "aria-label": "Searching" });
    fill(
      status,
      element(
        "div",
        "row",
        meter,
        button("Cancel", null, () => controller.abort())
      )
    );
    fill(results);
    const progress = (/** @type {number} */ value, /** @type {number} */ max) =>
      max && Object.assign(meter, { max, value });
    const job = await runJob(volume, { ...order, count: true, paths: [`/${folder.value}`] }, { signal, progress });
    signal.throwIfAborted();
    /** @type {Found[]} */
    const all = job.result.files || [];
    if (job.failure && all.every((file) => file.error)) throw new Error(job.failure);
    const files = all.filter((file) => file.count);
    const lines = files.reduce((sum, file) => sum + (file.count || 0), 0);
    const effort = element("span", "dim", ` Searched ${size(job.bytes)} in ${duration(job.elapsed)}.`);
    fill(
      status,
      element("p", "", element("strong", "", `${count(lines, "line")} in ${count(files.length, "file")}.`), effort),
      job.failure && alertBox("Not all files were searched.", message(job.failure), "warning")
    );
    if (!lines) fill(results, emptyState("search", "Nothing was found", "Try fewer words, or ignore the case."));
    await showFiles(order, files, signal);
  }

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    controller.abort();
    const own = (controller = new AbortController());
    search(own.signal).catch((error) => {
      if (own === controller)
        fill(status, own.signal.aborted ? "Cancelled." : alertBox("The search failed.", message(error)));
    });
  }

  const form = element(
    "form",
    { className: "stack tight", onsubmit },
    element("div", "row", pattern, folder, element("button", "primary", icon("search"), "Search")),
    element(
      "div",
      "row",
      choice(anyCase, "Ignore case"),
      choice(words, "Whole words"),
      choice(regular, "Regular expression")
    )
  );
  return element("div", "stack", form, status, results);
}
