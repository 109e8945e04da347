// The bar, on every view, for threats that arrived since this browser last looked.
//
// It goes by arrival, so a threat that waited for days on a node without a link is as new as any.

import { refresh } from "./api.js";
import { recall, remember } from "./device.js";
import { h, icon, redraw } from "./dom.js";
import { linkTo } from "./route.js";
import { nameOf, number } from "./words.js";

/** { station, arrival, opened: { event id: its arrival } } */
const looked = () => recall("looked");

export const newThreatsQuery = () => (looked() ? { after: looked().arrival } : {});

export function isNew(event) {
  const mark = looked();
  return mark !== null && event.category === "unchecked" && event.arrival > (mark.opened[event.id] ?? mark.arrival);
}

/** Returns whether there are any. */
export function showNewThreats(overview, openId) {
  const mark = looked();
  const foreign = mark?.station !== overview.station || mark.arrival > overview.arrival;
  // The mark stays behind any possible threat that may yet be promoted.
  const dismiss = () => remember("looked", {
    station: overview.station,
    arrival: foreign ? overview.settled : Math.max(mark.arrival, overview.settled),
    opened: Object.fromEntries(overview.new.map((event) => [event.id, event.arrival])),
  });
  const open = overview.new.find((event) => String(event.id) === openId);
  if (foreign) dismiss();
  else if (open) remember("looked", { ...mark, opened: { ...mark.opened, [open.id]: open.arrival } });

  const fresh = overview.new.filter(isNew);
  const unlisted = overview.new_count - overview.new.length;
  if (!fresh.length && !unlisted) dismiss();
  const element = document.getElementById("new-threats");
  const [first] = fresh;
  element.dismiss = dismiss;
  redraw(element, first && [first.id, fresh.length + unlisted], () => first && [
    h("a", { href: linkTo("incidents", first.id) }, icon(first.kind),
      h("span", {}, `New: ${nameOf(first)} at ${first.incidents[0].node}`, fresh.length + unlisted > 1 && `, and ${number(fresh.length + unlisted - 1)} more`)),
    h("button", { "aria-label": "Dismiss", onclick: () => (element.dismiss(), refresh()) }, icon("cross")),
  ]);
  return fresh.length > 0;
}
