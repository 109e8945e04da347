// An event as one line of a list.

import { h, icon } from "./dom.js";
import { isNew } from "./new-threats.js";
import { linkTo } from "./route.js";
import { OUTCOMES, VERDICTS, ago, count, isThreat, metres, nameOf, nodesOf, score } from "./words.js";

const WITHHELD = { folded: "Folded", trial: "Trial", muted: "Muted" };

export const emblem = (event) => h("span.emblem", { "data-tone": toneOf(event) }, icon(event.kind));

export function toneOf(event) {
  if (event.test || event.verdict === "false" || event.category === "possible") return "idle";
  return isThreat(event) ? "bad" : "good";
}

const tag = (text, tone = "idle") => text && h("span.tag", { "data-tone": tone }, text);

export const tags = (event) => [
  isNew(event) && h("span.tag.strong", { "data-tone": "bad" }, "New"),
  tag(event.test && "Test"),
  tag(event.category === "possible" && "Possible"),
  event.progress === "live" && toneOf(event) !== "idle" && tag("Now", toneOf(event)),
  tag(event.promoted && "Promoted", "low"),
  tag(WITHHELD[event.withheld], "silent"),
  tag(VERDICTS[event.verdict], toneOf(event)),
  tag(event.response.disputed && "Disputed", "low"),
  tag(event.response.on_the_way.length > 0 && `${event.response.on_the_way.join(", ")} on the way`, "good"),
  tag(OUTCOMES[event.response.outcome]),
];

export const recentRows = (events) => events.length > 0 && [h("h2", {}, "Heard lately"), eventRows(events)];

export function rowContent(event) {
  const [first, ...others] = nodesOf(event);
  const [best] = event.locations;
  const located = { point: ` · located to ${metres(best?.radius_m)}`, unconfirmed: " · position uncertain", ambiguous: " · position uncertain" }[best?.shape];
  return [
    h("span.what", {},
      h("span.title", {}, h("strong", {}, nameOf(event)), tags(event)),
      h("span.where", {}, first, others.length > 0 && ` and ${count(others.length, "other")}`, located)),
    h("span.when", {},
      h("div", {}, !event.incidents[0].synced && "arrived ", ago(event.last_ms)),
      !event.test && h("span", {}, `score ${score(event.confidence)}`)),
  ];
}

export function eventRows(events, selected, query) {
  return h("ul.card.rows", {}, events.map((event) =>
    h("li", {},
      h("a.row", { href: linkTo("incidents", event.id, query), "aria-current": String(event.id) === selected && "true", "data-key": event.id },
        emblem(event), rowContent(event)))));
}
