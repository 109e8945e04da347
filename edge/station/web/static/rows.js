// An event as one line of a list.

import { h, icon, linkTo } from "./dom.js";
import { ago, count, isThreat, nameOf, nodesOf, percent } from "./words.js";

export const emblem = (event) => h("span.emblem", { "data-tone": toneOf(event) }, icon(event.kind));

const toneOf = (event) => (event.test || event.verdict === "false" ? "idle" : isThreat(event) ? "bad" : "good");

export const tags = (event) => [
  event.test && h("span.tag", { "data-tone": "idle" }, "Test"),
  event.progress === "live" && !event.test && event.verdict !== "false" && h("span.tag.live", { "data-tone": toneOf(event) }, "Now"),
  event.verdict && h("span.tag", { "data-tone": toneOf(event) }, event.verdict === "real" ? "Real" : "False alarm"),
];

export const recentRows = (events) => events.length > 0 && [h("h2", {}, "Heard lately"), eventRows(events)];

export function eventRows(events, selected) {
  return h("ul.card.rows", {}, events.map((event) => {
    const [first, ...others] = nodesOf(event);
    return h("li", {},
      h("a.row", { href: linkTo("incidents", event.id), "aria-current": String(event.id) === selected && "true", "data-key": event.id },
        emblem(event),
        h("span.what", {},
          h("span.title", {}, h("strong", {}, nameOf(event)), tags(event)),
          h("span.where", {}, first, others.length > 0 && ` and ${count(others.length, "other")}`)),
        h("span.when", {},
          h("div", {}, !event.incidents[0].synced && "arrived ", ago(event.last_ms)),
          !event.test && h("span", {}, `${percent(event.confidence)} sure`))));
  }));
}
