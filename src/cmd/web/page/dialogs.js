// Modal questions.
import { alertBox, button, element, fill } from "./dom.js";
import { message } from "./format.js";
import { runTask } from "./tasks.js";

/**
 * Asks a question, and tells whether it was confirmed. While `perform` fails, the dialog stays and
 * says why. Nothing can stop `perform`, so if the dialog is closed meanwhile, it goes on as a task.
 * With no `action`, the dialog only informs.
 * @param {{title: string, action?: string, danger?: boolean, perform?: () => Promise<unknown>}} question
 * @param {import("./dom.js").Child[]} contents
 * @returns {Promise<boolean>}
 */
export function ask({ title, action, danger, perform }, ...contents) {
  const problem = element("div", { hidden: true });
  const cancel = button(action ? "Cancel" : "Close", null, () => dialog.close());
  const confirm = element("button", danger ? "danger" : "primary", action);
  const buttons = element("div", "row", cancel, action && confirm);
  const form = element("form", "stack", element("h2", "", title), ...contents, problem, buttons);
  const dialog = element("dialog", { "aria-label": title }, form);
  /** @type {Promise<unknown> | null} */
  let work = null;
  /** @param {boolean} busy */
  const showBusy = (busy) => {
    cancel.textContent = busy ? "Hide" : "Cancel";
    if (document.activeElement === confirm) cancel.focus();
    confirm.disabled = busy;
    problem.hidden = false;
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    showBusy(true);
    fill(problem, element("progress", { "aria-label": "Working" }));
    try {
      await (work = perform ? perform() : Promise.resolve());
      dialog.close("confirmed");
    } catch (error) {
      work = null;
      fill(problem, alertBox("That did not work.", message(error)));
      showBusy(false);
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  if (danger) cancel.focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      const unfinished = dialog.returnValue !== "confirmed" && work;
      resolve(unfinished ? runTask(title.replace(/\?$/, ""), async () => void (await unfinished), false) : !!work);
    };
  });
}

/** A question must not outlive the volume that it is about. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** @param {string} value */
export function textInput(value, name = "name") {
  const input = element("input", { type: "text", name, value, required: true, spellcheck: false });
  input.select();
  return input;
}
