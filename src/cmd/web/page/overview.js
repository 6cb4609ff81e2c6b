// A volume's live figures.
import { bar, card, element, fill, refill } from "./dom.js";
import { count, date, rate, shown, size } from "./format.js";

/**
 * `figures` has the keys of `stats` and those that src/stats/top.c adds.
 * @typedef {{figures: Record<string, any>, trace: Record<string, {bytes: number}>}} Sample
 */

const HISTORY = 60; // samples, which come a second apart
const MAP_CELLS = 256;
const MAP_USES = { free: "free", raw: "raw", small: "third", packed: "packed" }; // and their colours

/** @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} title @param {Record<string, (sample: Sample) => number>} counters Two, of bytes. */
function rateChart(title, counters) {
  const canvas = element("canvas", { role: "img", "aria-label": `${title} in the last minute` });
  const keys = ["first", "second"].map((name) => element("span", `key small ${name}`));
  const datasets = keys.map(() => ({
    data: Array(HISTORY).fill(0),
    fill: true,
    borderWidth: 2,
    pointRadius: 0,
    cubicInterpolationMode: "monotone",
  }));
  const chart = new Chart(canvas, {
    type: "line",
    data: { labels: Array(HISTORY).fill(""), datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      events: [],
      plugins: { legend: { display: false } },
      scales: {
        x: { display: false },
        y: {
          min: 0,
          suggestedMax: 2 ** 20,
          grid: { color: () => colour("line"), drawBorder: false },
          ticks: { maxTicksLimit: 5, color: () => colour("dim"), callback: rate },
        },
      },
    },
  });
  return {
    node: card(title, element("div", "row", ...keys), element("div", "chart", canvas)),
    destroy: () => chart.destroy(),
    /** @param {Sample} now @param {Sample} before */
    update(now, before) {
      const seconds = (now.figures.sampled_at_ns - before.figures.sampled_at_ns) / 1e9;
      let most = 2 ** 20;
      Object.entries(counters).forEach(([label, counter], i) => {
        const value = seconds > 0 ? Math.max(counter(now) - counter(before), 0) / seconds : 0;
        const line = colour(i ? "second" : "accent");
        const data = [...datasets[i].data.slice(1), value];
        Object.assign(datasets[i], { data, borderColor: line, backgroundColor: `${line}22` });
        keys[i].textContent = `${label} ${rate(value)}`;
        most = Math.max(most, ...data);
      });
      const axis = chart.options.scales.y;
      axis.max = 2 ** Math.ceil(Math.log2(most));
      axis.ticks.stepSize = axis.max / 4;
      chart.update();
    },
  };
}

/** @param {string[]} paths Rows of the trace. */
function traced(...paths) {
  return (/** @type {Sample} */ { trace }) => paths.reduce((sum, path) => sum + trace[path].bytes, 0);
}

/** @param {string} title @param {string} value @param {import("./dom.js").Child[]} notes */
function tile(title, value, ...notes) {
  const note = element("div", "dim small stack tight", ...notes);
  return element("div", "card stack tight", element("span", "dim", title), element("span", "figure", value), note);
}

/** @param {Sample["figures"]} figures */
function keepingTile(figures) {
  const reads = figures.cache_hits + figures.cache_misses;
  if (figures.backing) {
    const share = reads ? `${Math.round((100 * figures.cache_hits) / reads)}%` : "–";
    return tile("Read from the card", share, `${size(figures.kept_bytes)} is held there`);
  }
  if (!figures.image) return tile("Kept", "No", "The files are gone after an unmount");
  const when = figures.image_saved_at ? `Last saved ${date(figures.image_saved_at)}` : "Not saved yet";
  return tile("Kept", figures.image_save_failed ? "Failing" : "In an image", when);
}

/** @param {Sample["figures"]} figures */
function tiles(figures) {
  const saved = figures.compress_saved_bytes + figures.dedup_saved_bytes + figures.zero_saved_bytes;
  const reduces = figures.compress === "on" || figures.dedup === "on";
  const spilled = figures.spilled_bytes ? `, with ${size(figures.spilled_bytes)} on the disk` : "";
  const meter = bar(figures.used_bytes, figures.total_bytes, "Space in use");
  return [
    tile("In use", size(figures.used_bytes), meter, `of ${size(figures.total_bytes)}${spilled}`),
    figures.backing
      ? tile("Folder", "On disk", element("span", "clip", shown(figures.backing)))
      : tile("Files", size(figures.logical_bytes), `in ${count(figures.inodes - 1, "item")}`),
    tile("Space saved", size(saved), reduces ? "by compression and deduplication" : "Compression is off"),
    keepingTile(figures),
  ];
}

/**
 * Each cell has the colour of its most common kind of chunk.
 * @param {Sample["figures"]} figures @param {number} device
 */
function memoryMap(figures, device) {
  if (!figures[`device_${device}_map_free`]) return null;
  const uses = Object.keys(MAP_USES).map((use) => figures[`device_${device}_map_${use}`].split(" ").map(Number));
  const cells = Array.from({ length: MAP_CELLS }, (_, cell) => {
    const [start, end] = [cell, cell + 1].map((edge) => Math.floor((edge * uses[0].length) / MAP_CELLS));
    /** @type {number[]} */
    const [free, ...taken] = uses.map((chunks) =>
      chunks.slice(start, Math.max(end, start + 1)).reduce((/** @type {number} */ a, /** @type {number} */ b) => a + b)
    );
    const all = taken.reduce((a, b) => a + b);
    const kind = Object.values(MAP_USES)[all ? 1 + taken.indexOf(Math.max(...taken)) : 0];
    return element("i", all && all < free ? `${kind} sparse` : kind);
  });
  return element(
    "div",
    { className: "map", role: "img", "aria-label": `Map of ${figures[`device_${device}_name`]}` },
    ...cells
  );
}

/** @param {Sample["figures"]} figures */
function maps(figures) {
  const drawn = Array.from({ length: figures.devices }, (_, device) => memoryMap(figures, device));
  if (!drawn.some(Boolean)) return [element("p", "dim", "There is no memory that you may see.")];
  const legend = Object.entries({ raw: "Files", third: "Small files", packed: "Compressed", free: "Free" });
  const keys = legend.map(([kind, text]) => element("span", `key small ${kind}`, text));
  if (figures.exported_bytes) {
    keys.push(element("span", "small dim", `Not shown: ${size(figures.exported_bytes)} that programs can map`));
  }
  return [...drawn, element("div", "row", ...keys)];
}

/** @param {string} hex */
function fromHex(hex) {
  return shown(new TextDecoder().decode(Uint8Array.from(hex.match(/../g) || [], (pair) => parseInt(pair, 16))));
}

/**
 * Draws the entries GROUP_0, GROUP_1 and so on.
 * @param {Sample["figures"]} figures @param {string} group @param {string} none
 * @param {(get: (key: string) => any) => Node} draw
 */
function entries(figures, group, none, draw) {
  const rows = [];
  for (let i = 0; `${group}_${i}_uid` in figures; i++) rows.push(draw((key) => figures[`${group}_${i}_${key}`]));
  return rows.length ? rows : [element("p", "dim", none)];
}

/** @param {string} text @param {string} note @param {Node} below */
function entry(text, note, below) {
  return element("div", "stack tight", element("div", "row apart", text, element("span", "dim small", note)), below);
}

export function overviewView() {
  const charts = [
    rateChart("Reads and writes", {
      Read: traced("read_cached", "read_direct", "cache_prefetch", "read_to_gpu", "read_to_shared"),
      Write: traced("write_cached", "write_direct", "write_mapped", "write_from_gpu", "write_from_shared"),
    }),
    rateChart("Link to the card", {
      "From it": ({ figures }) => figures.bytes_from_device,
      "To it": ({ figures }) => figures.bytes_to_device,
    }),
  ];
  const top = element("div", "grid tiles");
  const [memory, jobs, mappings] = [0, 1, 2].map(() => element("div", "stack tight"));
  /** @type {Sample | undefined} */
  let before;
  return {
    node: element(
      "div",
      "stack",
      top,
      element("div", "grid", ...charts.map((chart) => chart.node)),
      card("Device memory", memory),
      element("div", "grid", card("Running jobs", jobs), card("Mapped models", mappings))
    ),
    destroy: () => charts.forEach((chart) => chart.destroy()),
    /** @param {Sample} sample */
    update(sample) {
      const { figures } = sample;
      refill(top, ...tiles(figures));
      charts.forEach((chart) => chart.update(sample, before || sample));
      before = sample;
      refill(memory, ...maps(figures));
      const running = entries(figures, "job", "No job is running.", (get) =>
        entry(
          get("operation"),
          `${size(get("done_bytes"))} of ${size(get("total_bytes"))}`,
          bar(get("done_bytes"), get("total_bytes"), "Progress")
        )
      );
      fill(jobs, ...running);
      const mapped = entries(figures, "mapping", "No program has mapped a file into its GPU memory.", (get) =>
        entry(
          `${fromHex(get("program_hex"))} (${get("pid")})`,
          size(get("bytes")),
          element("span", "dim small clip", fromHex(get("path_hex")))
        )
      );
      refill(mappings, ...mapped);
    },
  };
}
