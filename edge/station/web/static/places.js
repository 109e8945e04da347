// A position, and the ways to take it along.

import { address, toast } from "./api.js";
import { h } from "./dom.js";
import { metres, place } from "./words.js";

async function copy(element) {
  getSelection().selectAllChildren(element);
  // A page served over plain HTTP has no navigator.clipboard.
  const copied = await navigator.clipboard?.writeText(element.textContent).then(() => true, () => false);
  toast(copied || document.execCommand("copy") ? `Copied ${element.textContent}` : "Press and hold the numbers to copy them.");
}

/** `gpx` is the query of the file that holds it. */
export function placeRow(title, position, gpx) {
  const numbers = h("span.numbers", {}, place(position));
  const uncertainty = position.radius_m ? `;u=${Math.ceil(position.radius_m)}` : "";
  const pair = place(position).replace(" ", "");
  return h("div.place", {},
    h("div", {}, h("small", {}, title), numbers),
    h("div.choices", {},
      h("button", { onclick: () => copy(numbers) }, "Copy"),
      // Android's maps drop a pin only for q.
      h("a.button", { href: /Android/.test(navigator.userAgent) ? `geo:${pair}?q=${pair}` : `geo:${pair}${uncertainty}` }, "Open"),
      h("a.button", { href: address("places.gpx", gpx), download: true }, "GPX")));
}

const SHAPES = {
  point: (each) => [`Fired here, within ${metres(each.radius_m)}`, "The gun is that near to the cross-hairs 19 times in 20."],
  unconfirmed: (each) => [`Perhaps here, within ${metres(each.radius_m)}`, "Too few nodes timed it to rule out two guns, which could be anywhere in the wide dashed circle."],
  ambiguous: (each) => [`Perhaps here, within ${metres(each.radius_m)}`, "The times do not fix one place. Search the dashed circles, the likeliest first."],
  area: (each) => [`Middle of the area, ${metres(each.radius_m)} each way`, "Too few nodes timed it to give a position. It was fired somewhere in the dashed area."],
};

export function eventPlaces(event) {
  const circles = event.locations.flatMap((location) =>
    (location.candidates.length ? location.candidates : [location]).map((circle) => [location, circle]));
  const hearers = [...new Map(event.incidents.filter((each) => each.latitude != null).map((each) => [each.node, each])).values()];
  const rows = hearers.map((each) => placeRow(`Node ${each.node}`, each, { event: event.id }));
  const hints = new Set(event.locations.map((each) => SHAPES[each.shape](each)[1] + (each.line.length ? " The dotted line is where the two times fit." : "")));
  return rows.length + circles.length > 0 && [
    h("h2", {}, "Where"),
    circles.map(([location, circle]) => placeRow(SHAPES[location.shape](circle)[0], circle, { event: event.id })),
    [...hints].map((hint) => h("p.hint", {}, hint)),
    rows.length > 1 ? h("details", {}, h("summary", {}, "The nodes that heard it"), rows) : rows,
    !circles.length && h("p.hint", {}, "This is the node's place, not the sound's."),
  ];
}
