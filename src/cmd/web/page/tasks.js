// The corner of the window that shows long work and its outcome.
import { button, byId, element, icon } from "./dom.js";
import { message, size } from "./format.js";

const SUCCESS_SHOWN_MS = 6000;

/**
 * Shows the work while it runs, and then the text that it returns. A failure stays until it is
 * dismissed. Returns whether the work succeeded.
 * @param {string} title
 * @param {(watcher: import("./api.js").Watcher) => Promise<string | void>} work
 */
export async function runTask(title, work, cancellable = true) {
  const controller = new AbortController();
  const progress = element("progress", { "aria-label": title });
  const note = element("p", "dim small wrap");
  const cancel = button("Cancel", null, () => controller.abort(), "quiet");
  cancel.hidden = !cancellable;
  const heading = element("div", "row apart", element("strong", "clip", title), cancel);
  const box = element("div", "card stack tight", heading, progress, note);
  byId("tasks").append(box);

  let succeeded = false;
  try {
    const outcome = await work({
      signal: controller.signal,
      progress(done, total) {
        if (!total) return;
        Object.assign(progress, { max: total, value: done });
        note.textContent = `${size(done)} of ${size(total)}`;
      },
    });
    note.textContent = message(outcome || "Done.");
    succeeded = true;
  } catch (error) {
    note.textContent = controller.signal.aborted ? "Cancelled." : message(error);
    box.classList.toggle("failed", !controller.signal.aborted);
  }
  progress.remove();
  const dismiss = { className: "quiet", onclick: () => box.remove(), "aria-label": "Dismiss" };
  cancel.replaceWith(element("button", dismiss, icon("close")));
  if (!box.classList.contains("failed")) setTimeout(() => box.remove(), SUCCESS_SHOWN_MS);
  return succeeded;
}
