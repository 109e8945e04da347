// Building the page. Text only ever becomes text nodes, so nothing that a node sends can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

const shown = (children) => [children].flat(Infinity).filter(Boolean);

/** h("a.row.live", { href }, child, …). False, null and empty children are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = fill(document.createElement(tag), attributes, children);
  element.classList.add(...classes.filter(Boolean));
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const drawn = new WeakMap();

/** Redraws only when `data` has changed, so that a refresh keeps focus, typing and playback. */
export function redraw(element, data, draw) {
  const key = JSON.stringify([data]);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...shown(draw()));
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

const ICONS = {
  chainsaw: "M2 10h9v7H2zM4 10V7h5v3M11 11.5h8.5a2.25 2.25 0 010 4.5H11M14 11.5l1-2M17.5 11.5l1-2M15 16l-1 2M18.5 16l-1 2",
  gunshot: "M12 5a7 7 0 100 14 7 7 0 000-14zM12 2v6M12 16v6M2 12h6M16 12h6",
  species: "M3 18l9-8V8a3.5 3.5 0 016.7-1.4L21.5 8 19 9.5v1A7.5 7.5 0 0111.5 18zM11 18v3M14.5 17.5V21M15.5 8v.01",
  sound: "M4 10v4M8 7v10M12 4v16M16 8v8M20 11v2",
  bell: "M4 17h16l-2-3v-4a6 6 0 00-12 0v4zM10 20.5h4",
  pin: "M12 21.5c-4.5-4.5-7-8-7-11.5a7 7 0 0114 0c0 3.5-2.5 7-7 11.5zM12 8a2 2 0 100 4 2 2 0 000-4z",
  download: "M12 4v11M7 11l5 5 5-5M4 20h16",
  check: "M5 13l4.5 4.5L19 7",
  cross: "M6 6l12 12M18 6L6 18",
  back: "M15 5l-7 7 7 7",
  map: "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  here: "M20 4L4 11l7 2 2 7z",
  play: "M8 5l11 7-11 7z",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const backLink = (href, text) => h("a.back", { href }, icon("back"), text);

/** `choices` maps values to their words. */
export const options = (choices, chosen) =>
  [...(choices instanceof Map ? choices : Object.entries(choices))].map(([value, text]) => h("option", { value, selected: String(value) === chosen }, text));

export const labelled = (text, control) => h("label.labelled", {}, h("span", {}, text), control);

export function table(head, rows) {
  return h("table", {},
    h("thead", {}, h("tr", {}, head.map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))))));
}

const SECOND_TAP_MS = 600;
let settleTimer;

/** When something new has appeared under a finger, the second half of a double tap must not land on it. */
export function settle() {
  document.body.classList.add("settling");
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => document.body.classList.remove("settling"), SECOND_TAP_MS);
}

export const isSettling = () => document.body.classList.contains("settling");

/** A list of [term, value]; pairs without a value are left out. */
export const facts = (pairs) =>
  h("dl.facts", {}, pairs.filter(([, value]) => value).map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value))));
