// The map by itself, with the threats that are open or were found real.

import { address } from "./api.js";
import { h, icon } from "./dom.js";
import { makeMap } from "./map.js";

export function mapView() {
  const map = makeMap(true);
  const empty = h("p.hint", {}, "A node appears here when it first reports.");
  return {
    element: h("div.single", {}, map.element, empty,
      h("div.choices.spaced", {}, h("a.button", { href: address("places.gpx"), download: true }, icon("download"), "Nodes and shots as GPX"))),
    async show({ nodes, unchecked, checked }) {
      empty.hidden = nodes.length > 0;
      map.show(nodes, [...unchecked, ...checked]);
    },
  };
}
