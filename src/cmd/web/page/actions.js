// What can be done to a whole volume.
import { get, post } from "./api.js";
import { ask, textInput } from "./dialogs.js";
import { alertBox, choice, element, field } from "./dom.js";
import { MIB, baseName, count, shown, size } from "./format.js";
import { expandHome, isSameVolume, listDevices, listVolumes, sizeSlider } from "./host.js";
import { runTask } from "./tasks.js";

/** @typedef {import("./host.js").Listed} Listed */
/** @typedef {import("./overview.js").Sample["figures"]} Figures */

const FIGURES_PATIENCE_MS = 8000;

/**
 * Runs a command of vramctl, and shows what it prints.
 * @param {string} title @param {string} name @param {import("./api.js").Arguments} values
 */
export function command(title, name, values) {
  const work = () => post(name, values).then((outcome) => outcome.output + outcome.errors);
  return runTask(title, work, false);
}

/**
 * If the image cannot be written, a copy elsewhere is the only way to keep the files.
 * @param {Listed} volume
 */
export async function save({ mount, image }) {
  if (image && (await command("Saving", "save", { volume: mount }))) return true;
  const file = textInput(`~/${baseName(mount)}${image ? "-copy" : ""}.img`, "file");
  const replace = element("input", { type: "checkbox" });
  const perform = async () =>
    post("save", { volume: mount, file: await expandHome(file.value), replace: replace.checked });
  const hint = "A new volume can start from an image. End the name in .zip to get an archive instead.";
  const saved = await ask(
    { title: "Save a copy of all files", action: "Save", perform },
    image && element("p", "wrap", `${shown(image)} was not saved. You can keep the files somewhere else.`),
    field("File", file, hint),
    choice(replace, "Replace the file if it exists")
  );
  return saved && runTask("Saving", async () => `Saved to ${file.value}.`);
}

/** @param {Listed} volume @param {Figures} figures */
export async function resize({ mount }, figures) {
  const slider = sizeSlider();
  const device = (await listDevices().catch(() => [])).find(({ name }) => name === figures.device);
  const room = !device ? figures.total_bytes : Number.isNaN(device.free) ? device.memory / 2 : device.free;
  slider.limit(
    figures.backing ? MIB : Math.min(figures.used_bytes, figures.total_bytes),
    figures.total_bytes + room,
    figures.total_bytes
  );
  const perform = () => post("resize", { volume: mount, size: slider.bytes() });
  const note = element("p", "dim", `${size(figures.used_bytes)} is in use.`);
  return ask({ title: "Resize the volume", action: "Resize", perform }, slider.node, note);
}

/**
 * The figures are fetched anew, since a file may have been written a moment ago.
 * @param {Listed} volume
 */
async function unmountWarning({ mount, state, image, backing }) {
  if (backing) return { text: element("p", "wrap", `The files stay in ${shown(backing)}.`) };
  if (state === "dead") return { text: element("p", "", "This removes what is left of the mount.") };
  if (image && state !== "lost") return { text: element("p", "wrap", `The files are saved to ${shown(image)} first.`) };
  const figures =
    state === "unresponsive"
      ? null
      : await get("sample", { volume: mount }, FIGURES_PATIENCE_MS).then(
          (sample) => sample.figures,
          () => null
        );
  if (figures && figures.inodes === 1) return { text: element("p", "", "The volume is empty.") };
  const what = figures ? `${count(figures.inodes - 1, "item")} (${size(figures.logical_bytes)})` : "All files";
  const advice = image ? "Its image stays as it was last saved." : "To keep them, cancel and choose Save.";
  return { danger: true, text: alertBox(`${what} will be lost.`, advice) };
}

/**
 * The question may have been open for long, and its answer holds only for what it described.
 * @param {Listed} volume @param {boolean | undefined} warned
 */
async function checkUnchanged(volume, warned) {
  const now = (await listVolumes()).find(({ mount }) => mount === volume.mount);
  if (!now || !isSameVolume(now, volume)) throw new Error("This volume has been unmounted meanwhile.");
  if (!warned && (await unmountWarning({ ...volume, ...now })).danger) {
    throw new Error("The volume has changed, and files would now be lost. Cancel, and choose Unmount again.");
  }
}

/** @param {Listed} volume */
export async function unmount(volume) {
  const { danger, text } = await unmountWarning(volume);
  const disable = element("input", { type: "checkbox", name: "disable" });
  const perform = async () => {
    await checkUnchanged(volume, danger);
    if (disable.checked && !disable.disabled) {
      await post("disable", { volume: volume.mount });
      disable.disabled = true; // a busy volume needs a second try, at which this would fail
    }
    await post("unmount", { volume: volume.mount });
  };
  const action = danger ? "Unmount and lose the files" : "Unmount";
  const question = { title: `Unmount ${shown(baseName(volume.mount))}?`, action, danger, perform };
  return ask(question, text, volume.at_login && choice(disable, "Do not start it at login any more"));
}

/** @param {Listed} volume */
export function disable({ mount }) {
  const perform = () => post("disable", { volume: mount });
  const text = element("p", "", "Its settings are forgotten. Its image or folder, if it has one, stays as it is.");
  return ask({ title: `Stop starting ${shown(baseName(mount))} at login?`, action: "Stop", perform }, text);
}
