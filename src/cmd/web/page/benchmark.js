// The benchmark of a volume beside tmpfs.
import { post } from "./api.js";
import { alertBox, bar, button, card, element, emptyState, fill } from "./dom.js";
import { message, rate, size } from "./format.js";

const WORKS = {
  search: ["Search", "Counting the lines that match, against grep."],
  checksum: ["Checksum", "A CRC-32, against cksum."],
  load: ["Load with the library", "The whole file into a program’s memory, in one call."],
  read: ["Read", "As an ordinary program does, 1 MiB at a time."],
  write: ["Write", "As an ordinary program does, 1 MiB at a time."],
};

/** @param {string[]} texts @param {number} ours @param {number} theirs */
function comparison([title, explanation], ours, theirs) {
  const most = Math.max(ours, theirs);
  const factor = Number((most / Math.min(ours, theirs)).toPrecision(2));
  const verdict = factor === 1 ? "As fast" : `${factor}× ${ours > theirs ? "faster" : "slower"}`;
  /** @param {string} name @param {number} value */
  const row = (name, value, style = "") => [
    element("span", "", name),
    bar(value, most, name, style),
    element("span", "", rate(value)),
  ];
  const bars = element("div", "bars", ...row("vramfs", ours), ...row("tmpfs", theirs, "peer"));
  return card(title, element("span", "figure", verdict), bars, element("p", "dim small", explanation));
}

/** @param {string} volume */
export function benchmarkView(volume) {
  const hint = "It takes a few seconds, and removes its test file afterwards.";
  const results = element("div", { role: "status" }, emptyState("speed", "See how fast this volume is", hint));
  const start = button("Run the benchmark", "speed", run, "primary");
  async function run() {
    start.disabled = true;
    fill(results, element("progress", { "aria-label": "Measuring" }));
    try {
      const figures = await post("benchmark", { volume });
      const cards = Object.entries(WORKS).map(([key, texts]) =>
        comparison(texts, figures.volume[key], figures.tmpfs[key])
      );
      const note = element("p", "dim small", `One run each, on a generated log of ${size(figures.bytes)}.`);
      fill(results, element("div", "stack", element("div", "grid", ...cards), note));
    } catch (error) {
      fill(results, alertBox("The benchmark failed.", message(error)));
    }
    start.disabled = false;
  }
  const lead = element("p", "dim", "This compares the volume with tmpfs, which keeps its files in ordinary RAM.");
  return element("div", "stack", element("div", "row apart", lead, start), results);
}
