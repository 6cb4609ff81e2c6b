// Building elements. Strings always become text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, unknown>} properties A string is the class. Keys with a hyphen,
 *   and `role`, are attributes.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = "", ...children) {
  const made = document.createElement(tag);
  const all = typeof properties === "string" ? { className: properties } : properties;
  for (const [key, value] of Object.entries(all)) {
    if (key.includes("-") || key === "role") made.setAttribute(key, String(value));
    else Reflect.set(made, key, value);
  }
  fill(made, ...children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * Like fill(), but leaves equal contents alone, so that the focus stays and a screen reader does not
 * repeat an alert.
 * @param {Element} parent @param {Child[]} children
 */
export function refill(parent, ...children) {
  const fresh = element("div", "", ...children).childNodes;
  const old = parent.childNodes;
  if (fresh.length !== old.length || [...fresh].some((node, i) => !node.isEqualNode(old[i]))) {
    parent.replaceChildren(...fresh);
  }
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

const ICONS = {
  alert: "M12 4 3 20h18zM12 10v4m0 3v.1",
  archive: "M4 5h16v4H4zM6 9v10h12V9m-8 4h4",
  check: "m5 12 5 5 9-10",
  chip: "M7 7h10v10H7zM10 3v4m4-4v4m-4 10v4m4-4v4M3 10h4m-4 4h4m10-4h4m-4 4h4",
  close: "m6 6 12 12M18 6 6 18",
  download: "M12 4v11m-4-4 4 4 4-4M5 19h14",
  eject: "m12 5 7 9H5zM5 19h14",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  folder: "M3 6h6l2 2h10v11H3z",
  hash: "M9 4 7 20M17 4l-2 16M4 9h16M4 15h16",
  pencil: "m4 20 1-4L16 5l3 3L8 19z",
  refresh: "M19 12a7 7 0 1 1-2-5m1-4v4h-4",
  resize: "M4 12h16M8 8l-4 4 4 4m8-8 4 4-4 4",
  save: "M5 4h11l3 3v13H5zM8 4v5h7M8 20v-6h8v6",
  search: "M11 17a6 6 0 1 0 0-12 6 6 0 0 0 0 12m4.500-1.500L20 20",
  speed: "M4 18a9 9 0 1 1 16 0M12 14l4-5",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  upload: "M12 15V4M8 8l4-4 4 4M5 19h14",
};

/** @typedef {keyof typeof ICONS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** @param {string} label @param {IconName | null} picture @param {() => unknown} onclick */
export function button(label, picture, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, picture && icon(picture), label);
}

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  const help = hint && element("span", "dim small", hint);
  return element("label", "field", element("strong", "", label), control, help);
}

/** @param {HTMLInputElement} input @param {string} label @param {Child} [hint] */
export function choice(input, label, hint, className = "") {
  const text = element("span", "", label, hint && element("span", "dim small", hint));
  return element("label", `choice ${className}`, input, text);
}

/** @param {number} value @param {number} max @param {string} label */
export function bar(value, max, label, className = "") {
  return element("progress", { max: max || 1, value, className, "aria-label": label });
}

/** @param {string} title @param {Child} text */
export function alertBox(title, text, kind = "") {
  const body = element("div", "wrap", element("strong", "", title), " ", text);
  return element("div", { className: `alert ${kind}`, role: "alert" }, icon("alert"), body);
}

/** @param {IconName} picture @param {string} title @param {string} text */
export function emptyState(picture, title, text) {
  const hint = element("p", "wrap", text);
  return element("div", "empty", icon(picture), element("strong", "", title), hint);
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return element("section", "card stack tight", element("h2", "", title), ...children);
}
