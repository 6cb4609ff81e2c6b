// The frame of the page: the list of volumes, the alerts, the theme, and which view is shown.
import { encode, sleep } from "./api.js";
import { createView } from "./create.js";
import { closeDialogs } from "./dialogs.js";
import { alertBox, bar, byId, element, fill, icon, refill } from "./dom.js";
import { baseName, message, shown, size } from "./format.js";
import { isSameVolume, listVolumes } from "./host.js";
import { runTask } from "./tasks.js";
import { VolumeView } from "./volume.js";

/** @typedef {import("./host.js").Listed} Listed */

const LIST_MS = 2000;
const NEW = "#new";

/** @type {Listed[]} */
let volumes = [];
/** @type {VolumeView | null} */
let volumeView = null;
let shownHash = "";
let [listsAsked, newestList] = [0, 0];

/** @param {Listed} volume */
function hashOf({ mount }) {
  return `#${encode(mount).replace(/'/g, "%27")}`;
}

/**
 * What is wrong with a volume, and what to do.
 * @param {Listed} volume @returns {string[]}
 */
function troubleOf({ mount, state, image, image_error: error, backing }) {
  const name = shown(baseName(mount));
  const kept = backing
    ? "Its files are safe in their folder."
    : image
      ? "Its image has the last save."
      : "What was not saved is lost.";
  const failing = error && error !== "none";
  if (state === "dead") return [`The daemon of ${name} has ended.`, `${kept} Unmount it, and create it again.`];
  if (state === "lost") return [`${name} has lost its card’s memory.`, `${kept} Unmount it, and create it again.`];
  if (state === "unresponsive") return [`${name} does not answer.`, "Its daemon is busy, or has been stopped."];
  if (state === "saving") {
    return [`${name} is unmounted, but not saved yet.`, `${failing ? `${error}. ` : ""}Do not turn the computer off.`];
  }
  if (failing)
    return [`${name} cannot be saved.`, `${shown(image || "")}: ${error}. Its latest changes are only on the card.`];
  return state === "degraded"
    ? [`${name} cannot use its card.`, "No file is lost, but it works from the disk.", "warning"]
    : [];
}

/** @param {Listed} volume */
function volumeLink(volume) {
  const { used_bytes: used = 0, total_bytes: total = 0 } = volume;
  const note = troubleOf(volume).length
    ? element("span", "bad small", "Needs attention")
    : element("span", "dim small", volume.state === "stopped" ? "Not mounted" : `${size(used)} of ${size(total)}`);
  const name = element("strong", "clip", shown(baseName(volume.mount)));
  return element(
    "a",
    { href: hashOf(volume), title: shown(volume.mount) },
    name,
    bar(used, total, "Space in use"),
    note
  );
}

/** Links that stay are changed in place, so that they keep the focus. */
function drawLinks() {
  const nav = byId("volumes");
  const links = [...volumes.map(volumeLink), element("a", { href: NEW, className: "new" }, "+ New volume")];
  const old = [...nav.querySelectorAll("a")];
  if (String(old) === String(links)) old.forEach((link, i) => refill(link, ...links[i].childNodes));
  else fill(nav, ...links);
  for (const link of nav.querySelectorAll("a")) {
    if (link.hash === shownHash) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
}

/** @param {string} mount */
async function showCreated(mount) {
  await refresh();
  const created = volumes.find((volume) => volume.mount === mount);
  if (created) location.hash = hashOf(created);
}

/** @param {VolumeView} view */
function leave(view) {
  const { listed } = view;
  closeDialogs();
  view.close();
  if (listed.state !== "stopped" && !volumes.some((volume) => isSameVolume(volume, listed))) {
    runTask(shown(baseName(listed.mount)), async () => "The volume has been unmounted.");
  }
}

function route() {
  const volume =
    location.hash === NEW ? undefined : volumes.find((each) => hashOf(each) === location.hash) || volumes[0];
  const hash = volume ? hashOf(volume) : NEW;
  if (hash !== location.hash) history.replaceState(null, "", hash);
  if (hash !== shownHash || (volumeView && volume && volume.pid !== volumeView.listed.pid)) {
    if (volumeView) leave(volumeView);
    volumeView = volume ? new VolumeView(volume, refresh) : null;
    fill(byId("view"), volumeView ? volumeView.node : createView(showCreated));
    shownHash = hash;
  } else if (volumeView && volume) {
    volumeView.update(volume);
  }
  drawLinks();
}

/** @param {string[][]} troubles */
function drawAlerts(troubles) {
  refill(byId("alerts"), ...troubles.map(([title, text, kind]) => alertBox(title, text, kind)));
  document.title = troubles.length ? `⚠ ${troubles[0][0]} – vramfs` : "vramfs";
}

/**
 * A daemon that does not answer cannot say where it keeps its files, so that is remembered.
 * @param {Listed} volume
 */
function completed(volume) {
  return volume.pid || volume.state === "stopped"
    ? volume
    : { ...volumes.find(({ mount }) => mount === volume.mount), ...volume };
}

async function refresh() {
  const turn = ++listsAsked;
  const found = await listVolumes().catch(message);
  if (turn < newestList) return;
  newestList = turn;
  if (typeof found === "string") {
    drawAlerts([[found, "The volumes are not affected. Start vramfs from the menu again to see them."]]);
    return;
  }
  volumes = found.map(completed);
  drawAlerts(volumes.map(troubleOf).filter((trouble) => trouble.length));
  route();
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (localStorage.theme ? localStorage.theme === "dark" : system.matches);
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    fill(byId("theme"), icon("theme"), isDark() ? "Light theme" : "Dark theme");
  };
  byId("theme").onclick = () => {
    localStorage.theme = isDark() ? "light" : "dark";
    apply();
  };
  system.onchange = apply;
  apply();
}

async function main() {
  setUpTheme();
  window.onhashchange = route;
  // Otherwise the browser would leave the page to show a file that is dropped beside the list.
  window.ondragover = window.ondrop = (event) => event.preventDefault();
  for (;;) {
    await refresh();
    await sleep(LIST_MS);
  }
}

main();
