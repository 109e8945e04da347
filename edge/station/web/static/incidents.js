// The first screen: what needs attention, the events with threats first, and the map.

import { get, isUnknown, refresh, zone } from "./api.js";
import { h, icon, redraw } from "./dom.js";
import { eventPanel } from "./event.js";
import { LISTS, filterForm, filterWords } from "./filter.js";
import { makeMap } from "./map.js";
import { isNew } from "./new-threats.js";
import { linkTo } from "./route.js";
import { eventRows } from "./rows.js";
import { selectionList } from "./selection.js";
import { count, nameOf, number } from "./words.js";

const SECTIONS = ["tests", "unchecked", "possible", "checked", "other"];

export function incidentsView() {
  const [headline, tools, listing] = [h("div"), h("div.choices.spaced"), h("section", { id: "listing" })];
  const sections = Object.fromEntries(SECTIONS.map((name) => [name, h("section", { id: name })]));
  const home = h("div", {}, Object.values(sections));
  const [filter, panel, map] = [filterForm(), eventPanel(), makeMap()];
  let latest, page, pageOf;
  let selecting = false;

  const again = () => show(...latest).catch(refresh);

  function select(wanted) {
    selecting = wanted;
    const query = latest[2];
    if (wanted && (latest[1] || !isFiltered(query))) location.hash = linkTo("incidents", null, { list: "unchecked", ...query });
    else again();
  }

  function drawTools(query) {
    const toggle = () => {
      filter.element.hidden = !filter.element.hidden;
      again();
    };
    redraw(tools, [filter.element.hidden, selecting, isFiltered(query)], () => [
      isFiltered(query) && h("a.button", { href: linkTo("incidents"), "aria-label": "Clear the filter" }, icon("back")),
      h("button", { "aria-pressed": String(!filter.element.hidden), onclick: toggle, "data-key": "filter" }, "Filter"),
      h("button", { "aria-pressed": String(selecting), onclick: () => select(!selecting), "data-key": "select" }, selecting ? "Cancel" : "Select many"),
    ]);
  }

  function drawHome(overview, item) {
    const summary = summarise(overview);
    redraw(headline, summary, () =>
      h("div.headline", { "data-tone": summary.tone }, icon(summary.tone === "good" ? "check" : "bell"),
        h("div", {},
          h("h1", {}, summary.event ? h("a", { href: linkTo("incidents", summary.event) }, summary.title) : summary.title),
          h("a", { href: linkTo("nodes") }, summary.fleet))));
    const fresh = overview.new.filter(isNew);
    const unchecked = [...fresh, ...overview.unchecked.filter((event) => !fresh.some((each) => each.id === event.id))];
    const totals = { unchecked: overview.to_check, possible: overview.possible_count };
    for (const [name, element] of Object.entries(sections)) {
      const events = name === "unchecked" ? unchecked : overview[name];
      redraw(element, [events, events.map(isNew), totals[name], item], () => events.length > 0 && [
        h("h2", {}, LISTS[name] ?? "Tests",
          LISTS[name] && h("a", { href: linkTo("incidents", null, { list: name }) }, totals[name] > events.length ? `See all ${number(totals[name])}` : "See all")),
        eventRows(events, item),
      ]);
    }
    return unchecked;
  }

  async function drawListing(query, item) {
    const key = JSON.stringify(query);
    if (!selecting || pageOf !== key) {
      let answer;
      try {
        answer = await get("events", { ...query, tz: zone });
      } catch (error) {
        if (!isUnknown(error)) throw error;
        answer = { error: error.message, events: [] };
      }
      if (key !== JSON.stringify(latest[2])) return [];
      if (!selecting || pageOf !== key) [page, pageOf] = [answer, key];
    }
    const { before, ...chosen } = query;
    const pageLink = (text, cursor) => h("a.button", { href: linkTo("incidents", null, { ...chosen, before: cursor }) }, text);
    redraw(listing, selecting ? key : [key, page.events, page.events.map(isNew), page.total, page.older, item], () => page.error
      ? h("p.problem", {}, `This address has a mistake. ${page.error}.`)
      : [
        h("h2", {}, `${LISTS[query.list ?? "unchecked"]}: ${number(page.total)}${page.capped ? " or more" : ""}`, h("span", {}, filterWords(query))),
        !page.events.length ? h("p.hint", {}, before ? "There is nothing older." : "Nothing matches.")
          : selecting ? selectionList(page, { ...chosen, tz: zone }, () => select(false)) : eventRows(page.events, item, query),
        !selecting && h("div.choices.spaced", {}, before && pageLink("Latest"), page.older && pageLink("Older", page.older)),
      ]);
    return page.events;
  }

  async function show(overview, item, query) {
    latest = [overview, item, query];
    const filtered = isFiltered(query);
    if (!filtered && !location.hash.includes("?")) selecting = false;
    home.hidden = headline.hidden = filtered;
    listing.hidden = !filtered;
    if (!filtered) {
      pageOf = null;
      redraw(listing, null, () => null);
    }
    drawTools(query);
    filter.show(overview.nodes, query);
    const [events, event] = await Promise.all([filtered ? drawListing(query, item) : drawHome(overview, item), panel.show(item, query, overview)]);
    if (event !== undefined && item === latest[1]) map.show(overview.nodes, event ? [event] : events, { event });
  }

  return {
    element: h("div.split", {},
      h("div.list", {}, headline, tools, filter.element, home, listing),
      h("div.side.for-item", {}, panel.element, map.element, panel.more)),
    show,
  };
}

const isFiltered = (query) => Object.keys(query).length > 0;

function summarise({ nodes, unchecked, checked, to_check, problem }) {
  const hearing = nodes.filter((node) => ["listening", "low_battery"].includes(node.condition)).length;
  const visits = nodes.filter((node) => node.visits.length).length;
  const fleet = nodes.length
    ? `${number(hearing)} of ${count(nodes.length, "node")} listening${visits ? `, ${number(visits)} to visit` : ""}`
    : "No node has reported yet";
  const live = [...unchecked, ...checked].filter((event) => event.progress === "live" && event.verdict !== "false");
  if (live.length === 1) return { tone: "bad", title: `${nameOf(live[0])} now at ${live[0].incidents[0].node}`, event: live[0].id, fleet };
  if (live.length) return { tone: "bad", title: "Several threats now", fleet };
  if (to_check) return { tone: "low", title: `${count(to_check, "threat")} to check`, fleet };
  // Green only when the silence can be believed.
  return { tone: problem || visits || hearing < nodes.length || !nodes.length ? "idle" : "good", title: "No threats to check", fleet };
}
