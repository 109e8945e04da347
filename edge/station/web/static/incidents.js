// The first screen: what needs attention, the incidents with threats first, and the plan.

import { refresh } from "./api.js";
import { h, icon, linkTo, redraw } from "./dom.js";
import { eventPanel } from "./event.js";
import { makePlan } from "./plan.js";
import { eventRows } from "./rows.js";
import { CONDITIONS, count, nameOf, number } from "./words.js";

const SHELVES = { unchecked: "Threats to check", checked: "Checked threats", other: "Birds and other sounds" };
const MOST_ROWS = 500;

export function incidentsView() {
  const query = { unchecked: 20, checked: 5, other: 10 };
  const headline = h("div");
  const lists = Object.fromEntries(["tests", ...Object.keys(SHELVES)].map((shelf) => [shelf, h("section", { id: shelf })]));
  const panel = eventPanel();
  const plan = makePlan();

  function shelf(name, events, selected) {
    const more = () => {
      query[name] = Math.min(query[name] + 40, MOST_ROWS);
      refresh();
    };
    return events.length > 0 && [
      h("h2", {}, SHELVES[name] ?? "Tests"),
      eventRows(events, selected),
      events.length >= MOST_ROWS
        ? h("p.hint", {}, "Older ones are in the ", h("a", { href: linkTo("records") }, "spreadsheet"), ".")
        : events.length >= query[name] && h("button.quiet", { onclick: more, "data-key": "more" }, "Show more"),
    ];
  }

  return {
    query,
    element: h("div.split", {},
      h("div.list", {}, headline, Object.values(lists)),
      h("div.side.for-item", {}, panel.element, plan.element)),
    async show(overview, item) {
      const summary = summarise(overview);
      redraw(headline, summary, () =>
        h("div.headline", { "data-tone": summary.tone }, icon(summary.tone === "good" ? "check" : "bell"),
          h("div", {},
            h("h1", {}, summary.event ? h("a", { href: linkTo("incidents", summary.event) }, summary.title) : summary.title),
            h("a", { href: linkTo("nodes") }, summary.fleet))));
      for (const [name, element] of Object.entries(lists)) {
        redraw(element, [overview[name], item], () => shelf(name, overview[name], item));
      }
      const event = await panel.show(item);
      if (event !== undefined) plan.show(overview.nodes, event ? [event] : overview.unchecked, null);
    },
  };
}

function summarise({ nodes, unchecked, checked, to_check, problem }) {
  const hearing = nodes.filter((node) => ["listening", "low_battery"].includes(node.condition)).length;
  const unwell = nodes.some((node) => ["bad", "silent"].includes(CONDITIONS[node.condition].tone));
  const fleet = nodes.length ? `${number(hearing)} of ${count(nodes.length, "node")} listening` : "No node has reported yet";
  const live = [...unchecked, ...checked].filter((event) => event.progress === "live" && event.verdict !== "false");
  if (live.length === 1) return { tone: "bad", title: `${nameOf(live[0])} now at ${live[0].incidents[0].node}`, event: live[0].id, fleet };
  if (live.length) return { tone: "bad", title: "Several threats now", fleet };
  if (to_check) return { tone: "low", title: `${count(to_check, "threat")} to check`, fleet };
  // Green only when the silence can be believed.
  return { tone: problem || unwell || !nodes.length ? "idle" : "good", title: "No threats to check", fleet };
}
