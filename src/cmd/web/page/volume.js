// The page of one volume: its heading, its buttons and its tabs.
import * as actions from "./actions.js";
import { get, sleep } from "./api.js";
import { benchmarkView } from "./benchmark.js";
import { alertBox, button, element, emptyState, fill, refill } from "./dom.js";
import { FilesView } from "./files.js";
import { baseName, message, shown } from "./format.js";
import { overviewView } from "./overview.js";
import { searchView } from "./search.js";

const SAMPLE_MS = 1000;

/** @param {Record<string, HTMLElement>} panels @param {(name: string) => void} opened */
function tabbed(panels, opened) {
  const names = Object.keys(panels);
  const tabs = names.map((name, i) =>
    element("button", { id: `tab-${name}`, role: "tab", onclick: () => open(i) }, name)
  );
  /** @param {number} chosen */
  function open(chosen) {
    names.forEach((name, i) => {
      tabs[i].setAttribute("aria-selected", String(i === chosen));
      tabs[i].tabIndex = i === chosen ? 0 : -1;
      panels[name].hidden = i !== chosen;
      panels[name].setAttribute("role", "tabpanel");
      panels[name].setAttribute("aria-labelledby", tabs[i].id);
    });
    opened(names[chosen]);
  }
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowRight: 1, ArrowLeft: names.length - 1 }[event.key];
    if (!step) return;
    const next = (tabs.findIndex((tab) => !tab.tabIndex) + step) % names.length;
    open(next);
    tabs[next].focus();
  }
  open(0);
  return element("div", "stack", element("div", { role: "tablist", onkeydown }, ...tabs), ...Object.values(panels));
}

/**
 * Ignores calls while one is under way, such as the second half of a double click.
 * @param {() => Promise<unknown>} act
 */
function oneAtATime(act) {
  let busy = false;
  return () => {
    if (busy) return;
    busy = true;
    act().finally(() => (busy = false));
  };
}

export class VolumeView {
  /** @param {import("./host.js").Listed} listed @param {() => Promise<void>} refresh Lists the volumes again. */
  constructor(listed, refresh) {
    const { mount } = listed;
    this.listed = listed;
    this.closed = false;
    /** @type {actions.Figures} */
    this.figures = {};
    this.overview = overviewView();
    const files = new FilesView(mount, listed.backing || "");
    const panels = {
      Overview: this.overview.node,
      Files: files.node,
      Search: searchView(mount),
      Benchmark: benchmarkView(mount),
    };
    this.tabs = tabbed(panels, (name) => name === "Files" && files.load());
    this.gone = element("div");

    this.problem = element("div", { hidden: true });

    /** @param {string} label @param {import("./dom.js").IconName} picture @param {() => Promise<unknown>} act */
    const action = (label, picture, act) =>
      button(
        label,
        picture,
        oneAtATime(() => act().then(() => void refresh()))
      );
    this.buttons = {
      save: action("Save", "save", () => actions.save(this.listed)),
      resize: action("Resize", "resize", () => actions.resize(this.listed, this.figures)),
      release: action("Give memory back", "chip", () =>
        actions.command("Giving the memory back", "release", { volume: mount })
      ),
      reclaim: action("Take memory again", "chip", () =>
        actions.command("Taking the memory again", "reclaim", { volume: mount })
      ),
      mount: action("Mount", "chip", () => actions.command("Mounting", "enable", { volume: mount })),
      disable: action("Do not start at login", "close", () => actions.disable(this.listed)),
      unmount: action("Unmount", "eject", () => actions.unmount(this.listed)),
    };
    this.badges = element("div", "row");
    const title = element("div", "stack tight grow", element("h1", "", shown(baseName(mount))), this.badges);
    const header = element("header", "", title, element("div", "row", ...Object.values(this.buttons)));
    this.node = element("div", "stack", header, this.problem, this.tabs, this.gone);
    this.draw();
    this.watch();
  }

  /** @param {import("./host.js").Listed} listed */
  update(listed) {
    this.listed = listed;
    this.draw();
  }

  answers() {
    return ["ok", "degraded", "lost"].includes(this.listed.state);
  }

  draw() {
    const { listed, figures, buttons } = this;
    const usable = this.answers() && "total_bytes" in figures;
    const released = figures.resident_limit_bytes < figures.total_bytes;
    this.tabs.hidden = !this.answers();
    this.gone.hidden = this.answers();
    if (!this.answers()) this.problem.hidden = true;
    buttons.save.hidden = !usable || Boolean(listed.backing);
    buttons.resize.hidden = !usable;
    buttons.release.hidden = !usable || !figures.resident_limit_bytes;
    buttons.reclaim.hidden = !usable || !released;
    const stopped = listed.state === "stopped";
    buttons.mount.hidden = buttons.disable.hidden = !stopped;
    buttons.unmount.hidden = stopped || listed.state === "saving";
    refill(
      this.gone,
      stopped
        ? emptyState("eject", "This volume is not mounted", "It was unmounted, or it failed to start at login.")
        : emptyState("alert", "The files cannot be reached", "The message above says why.")
    );
    const badges = [
      listed.device,
      listed.at_login && "Starts at login",
      usable && !figures.resident_limit_bytes && "Memory given back",
    ];
    refill(
      this.badges,
      element("span", "dim wrap", shown(listed.mount)),
      ...badges.map((text) => text && element("span", "badge", text))
    );
  }

  async watch() {
    for (; !this.closed; await sleep(SAMPLE_MS)) {
      if (!this.answers() || (document.hidden && "total_bytes" in this.figures)) continue;
      const sample = await get("sample", { volume: this.listed.mount }).catch(message);
      if (this.closed) return;
      this.problem.hidden = typeof sample !== "string";
      if (typeof sample === "string") {
        refill(this.problem, alertBox("The figures cannot be read.", sample, "warning"));
      } else {
        this.figures = sample.figures;
        this.overview.update(sample);
      }
      this.draw();
    }
  }

  close() {
    this.closed = true;
    this.overview.destroy();
    fill(this.node);
  }
}
