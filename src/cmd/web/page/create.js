// The form that makes a volume.
import { post } from "./api.js";
import { textInput } from "./dialogs.js";
import { alertBox, bar, button, card, choice, element, field, fill, icon } from "./dom.js";
import { MIB, message, size } from "./format.js";
import { expandHome, listDevices, sizeSlider } from "./host.js";

const LEFT_FREE = 1024 * MIB; // for the driver, and for the daemon's own work

function checkCard() {
  const findings = element("div", "stack tight");
  const again = button("Check again", "refresh", check);
  async function check() {
    again.hidden = true;
    fill(findings, element("p", "dim", "Testing the driver and the card…"), element("progress"));
    try {
      /** @type {import("./api.js").Outcome} */
      const { output, errors } = await post("check");
      const problems = [...output.matchAll(/^(warning|FAILED)\W*(.*(?:\n[ \t].*)*)/gm)];
      const boxes = problems.map(([, kind, text]) =>
        kind === "warning" ? alertBox("Note:", text, "warning") : alertBox("Problem:", text)
      );
      if (!output) throw new Error(errors);
      fill(findings, ...boxes, !boxes.length && element("p", "row", icon("check"), "Everything works."));
    } catch (error) {
      fill(findings, alertBox("The check could not run.", message(error)));
    }
    again.hidden = false;
  }
  check();
  return card("This computer", findings, element("div", "row", again));
}

/** @param {import("./host.js").Device} device @param {HTMLInputElement} input */
function deviceChoice(device, input) {
  const known = !Number.isNaN(device.free);
  const memory = known ? `${size(device.free)} free of ${size(device.memory)}` : size(device.memory);
  const hint = element(
    "span",
    "stack tight",
    device.gpu ? memory : `${memory}. This is the processor, so files would be in ordinary RAM.`,
    known && bar(device.memory - device.free, device.memory, "Memory in use")
  );
  return choice(input, device.name, hint, "card");
}

function keepingChoices() {
  const image = textInput("~/vram.img", "image");
  const backing = textInput("", "backing");
  const [temporary, imaged, backed] = [true, false, false].map((checked) =>
    element("input", { type: "radio", name: "keeping", checked })
  );
  const imageField = field(
    "Image file",
    image,
    "If it exists, the volume starts with its files. Each save replaces it."
  );
  const backingField = field("Folder to stand in front of", backing, "Such as ~/.cache/huggingface");
  const choices = element(
    "div",
    "grid tiles",
    choice(temporary, "Temporary", "The files are gone after an unmount or a restart.", "card"),
    choice(imaged, "Kept in an image", "They are saved every 5 minutes, and at unmount.", "card"),
    choice(backed, "In front of a folder", "The folder keeps the files; the card caches them.", "card")
  );
  const show = () => {
    imageField.hidden = image.disabled = !imaged.checked;
    backingField.hidden = backing.disabled = !backed.checked;
  };
  show();
  const legend = element("legend", "", "Keeping the files");
  return {
    node: element("fieldset", { onchange: show }, legend, element("div", "stack", choices, imageField, backingField)),
    values: async () => ({
      image: imaged.checked && (await expandHome(image.value)),
      backing: backed.checked && (await expandHome(backing.value)),
    }),
  };
}

/** @param {import("./host.js").Device[]} devices @param {(mount: string) => unknown} created */
function volumeForm(devices, created) {
  const slider = sizeSlider();
  const rank = (/** @type {import("./host.js").Device} */ each) => Number(each.gpu) * 2 ** 50 + each.memory;
  let device = devices.reduce((best, other) => (rank(other) > rank(best) ? other : best));
  const limit = () => {
    const most = Number.isNaN(device.free) ? device.memory * 0.75 : device.free - LEFT_FREE;
    slider.limit(16 * MIB, most, device.gpu ? 2 ** Math.floor(Math.log2(Math.max(most / 2, 1))) : 256 * MIB);
  };
  limit();
  const cards = devices.map((each) => {
    const onchange = () => {
      device = each;
      limit();
    };
    return deviceChoice(each, element("input", { type: "radio", name: "device", checked: each === device, onchange }));
  });
  const folder = textInput("~/vram", "folder");
  const keeping = keepingChoices();
  const compress = element("input", { type: "checkbox", name: "compress" });
  const login = element("input", { type: "checkbox", name: "login" });
  const problem = element("div");
  const submit = element("button", "primary", "Create volume");

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    fill(problem, element("progress", { "aria-label": "Mounting" }));
    try {
      const mount = await expandHome(folder.value);
      const order = { folder: mount, size: slider.bytes(), device: device.index };
      const extras = { ...(await keeping.values()), compress: compress.checked, login: login.checked };
      await created((await post("mount", { ...order, ...extras })).mount);
      fill(problem);
    } catch (error) {
      fill(problem, alertBox("The volume was not created.", message(error)));
    }
    submit.disabled = false;
  }

  return element(
    "form",
    { className: "card stack", onsubmit },
    element("fieldset", "", element("legend", "", "Card"), element("div", "grid", ...cards)),
    element("fieldset", "", element("legend", "", "Size"), slider.node),
    field("Folder", folder, "The volume appears here. The folder is made if it is missing."),
    keeping.node,
    choice(compress, "Compress the files", "Text and repeated files then take less room."),
    choice(login, "Start at every login"),
    problem,
    element("div", "row", submit)
  );
}

/** @param {(mount: string) => unknown} created */
export function createView(created) {
  const body = element("div", "", element("progress", { "aria-label": "Looking for cards" }));
  listDevices().then(
    (devices) => fill(body, volumeForm(devices, created)),
    (error) => fill(body, alertBox("No card can be used.", message(error)))
  );
  const lead = element("p", "dim", "A volume is a folder whose files live in your graphics card’s memory.");
  return element("div", "stack", element("div", "", element("h1", "", "New volume"), lead), body, checkCard());
}
