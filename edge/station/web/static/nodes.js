// The fleet: the nodes that need a visit first, the map, and one node's health and thresholds.

import { act, get, isUnknown } from "./api.js";
import { backLink, facts, h, redraw } from "./dom.js";
import { historyCharts } from "./history.js";
import { makeMap } from "./map.js";
import { marker } from "./pins.js";
import { placeRow } from "./places.js";
import { linkTo } from "./route.js";
import { recentRows } from "./rows.js";
import { noticesPanel } from "./rules.js";
import { thresholdForm } from "./thresholds.js";
import { CONDITIONS, ago, capital, count, labelWords, number, span, toneOfNode } from "./words.js";

const MOST_ROWS = 100;
const ORDER = Object.keys(CONDITIONS);
const CLOCK_TOLERANCE_MS = 60_000;
const VERSIONS = { code: "Software", sounds: "Threat model", species: "Bird model" };
const UPDATES = { downloading: "downloading", trying: "being tried", probation: "in use, on probation", active: "in use", failed: "failed", refused: "refused" };
const MICROPHONE = { ok: "Working", flat: "Gives only silence", files: "Playing recordings" };

export function nodesView() {
  const search = h("input.search", { type: "search", placeholder: "Find a node", "aria-label": "Find a node", oninput: drawList });
  const [heading, list, detail, recent] = [h("h2"), h("div", { id: "nodes" }), h("div"), h("section")];
  const [map, notices] = [makeMap(), noticesPanel()];
  let fleet, selected, card;

  function drawList() {
    const worry = (node) => ORDER.indexOf(node.condition) - (node.visits.length || node.condition === "refused" ? ORDER.length : 0) - (node.problems || node.lost ? 0.5 : 0);
    const found = fleet.filter((node) => node.id.toLowerCase().includes(search.value.trim().toLowerCase()));
    const rows = found.sort((a, b) => worry(a) - worry(b)).slice(0, MOST_ROWS);
    const toVisit = fleet.filter((node) => node.visits.length).length;
    heading.textContent = `${count(fleet.length, "node")}${toVisit ? `, ${number(toVisit)} to visit` : ""}`;
    search.hidden = fleet.length < 16;
    redraw(list, [rows, found.length, selected], () => [
      rows.length ? h("ul.card.rows", {}, rows.map((node) => nodeRow(node, selected)))
        : h("p.hint", {}, fleet.length ? "No node has that name." : "A node appears here when it first reports."),
      found.length > rows.length && h("p.hint", {}, `And ${number(found.length - rows.length)} more. Type a name to find one.`),
    ]);
  }

  return {
    element: h("div.split", {},
      h("div.list", {}, h("div.card.padded.fleet", {}, notices.element), heading, search, list),
      h("div.side.for-item", {}, detail, map.element, recent)),
    async show(overview, item) {
      fleet = overview.nodes.map((node) => ({ ...node, lost: Object.hasOwn(overview.lost, node.id) && overview.lost[node.id] }));
      if (item !== selected) {
        card = item && nodeCard(item);
        detail.replaceChildren(...(card ? [backLink(linkTo("nodes"), "All nodes"), card.element] : []));
      }
      selected = item;
      drawList();
      notices.show(overview.rules);
      map.show(overview.nodes, overview.unchecked, { node: item });
      const events = (await card?.show(overview)) ?? [];
      if (item === selected) redraw(recent, events, () => events.length > 0 && [
        recentRows(events), h("a.button.spaced", { href: linkTo("incidents", null, { list: "all", node: item }) }, "Everything that it heard"),
      ]);
    },
  };
}

function nodeRow(node, selected) {
  const [{ word }, tone] = [CONDITIONS[node.condition], toneOfNode(node)];
  const notes = [word, node.problems && count(node.problems, "problem"), node.lost && `${count(node.lost, "alert")} lost`];
  return h("li", {},
    h("a.row", { href: linkTo("nodes", node.id), "aria-current": node.id === selected && "true", "data-key": node.id },
      h("span.emblem", { "data-tone": tone }, marker(tone)),
      h("span.what", {}, h("strong", {}, node.id), h("span.where", {}, notes.filter(Boolean).join(" · ")),
        node.visits.map((visit) => h("span.visit", {}, h("b", {}, `${capital(visit.why)}.`), ` Bring ${visit.bring}.`))),
      h("span.when", {}, node.heard_ms !== null && ago(node.heard_ms))));
}

function nodeCard(id) {
  const [health, charts, form, notices] = [h("header"), h("div"), thresholdForm(id), noticesPanel(id)];
  let readings;
  const settings = h("section.advice", { hidden: true },
    h("h2", {}, "Thresholds"),
    h("p.hint", {}, "The score, from 0 to 1, at which the node alerts. Higher gives fewer false alarms, but misses more far sounds."),
    form.element, notices.element);
  return {
    element: h("article.card.padded", { id: "node" }, health, charts, settings),
    async show(overview) {
      let answer;
      try {
        answer = await get("node", { id });
      } catch (error) {
        if (!isUnknown(error)) throw error;
        return redraw(health, null, () => h("p", {}, "There is no such node."));
      }
      redraw(health, [answer.node, answer.status, answer.missing], () => describe(answer));
      settings.hidden = false;
      form.show(answer);
      notices.show(overview.rules);
      readings ??= (await get("history", { id })).readings;
      redraw(charts, readings.length, () => historyCharts(readings));
      return answer.events;
    },
  };
}

const wordsFor = (words, name) => (Object.hasOwn(words, name) ? words[name] : labelWords(name));

function clockWords({ clock_offset_ms: offset }, { clock, clock_error_ms: error }) {
  const off = Math.abs(offset) > CLOCK_TOLERANCE_MS && `${span(Math.abs(offset))} ${offset > 0 ? "ahead of" : "behind"} the station`;
  if (clock && clock !== "synced") return off ? `Not set: ${off}` : "Not set";
  return off || (error != null && `Within ${Math.ceil(error)} ms`);
}

function updateLine({ kind, name, state, percent, error }) {
  return h(["failed", "refused"].includes(state) ? "p.problem" : "p.hint", {},
    `${wordsFor(VERSIONS, kind)} update`, name && ` ${name}`, `: ${wordsFor(UPDATES, state)}`,
    state === "downloading" && percent != null && `, ${percent}%`, error && `; ${error}`, ".");
}

function describe({ node, status, missing }) {
  const [{ word, meaning }, tone] = [CONDITIONS[node.condition], toneOfNode(node)];
  const { microphone, battery, problems = [], ...rest } = status ?? {};
  const given = (value, words) => value != null && words(value);
  async function retire() {
    if (!confirm(`Hide ${node.id}? Its incidents stay, and it comes back if it reports again.`)) return;
    if (await act("retire", { id: node.id })) location.hash = linkTo("nodes");
  }
  return [
    h("div.name", {}, h("span.emblem", { "data-tone": tone }, marker(tone)), h("h1", {}, node.id), h("span.tag", { "data-tone": tone }, word)),
    meaning && h("p.hint", {}, meaning),
    node.visits.map((visit) => h("p.problem", {}, h("b", {}, `${capital(visit.why)}.`), ` Bring ${visit.bring}.`)),
    problems.map((problem) => h("p.problem", {}, capital(problem))),
    missing.asked > 0 && h("p.problem", {}, `${count(missing.asked, "alert")} went missing on the way. The node is being asked again.`),
    missing.lost > 0 && h("p.problem", {}, `${count(missing.lost, "alert")} never arrived, and asking again brought nothing. `,
      h("button.quiet", { onclick: () => act("ask-again", { id: node.id }) }, "Ask once more"), " ",
      h("button.quiet", { onclick: () => act("dismiss-lost", { id: node.id }) }, "Stop showing")),
    facts([
      ["Last message", node.heard_ms !== null && ago(node.heard_ms)],
      ["Microphone", microphone && [wordsFor(MICROPHONE, microphone.state), ...microphone.faults.map((fault) => `, ${fault.replace("_", " ")}`)]],
      ["Battery", given(battery?.percent, (value) => `${number(value)}%`) || given(battery?.volts, (value) => `${value.toFixed(1)} V`)],
      ["Clock", clockWords(node, rest)],
      ["Background noise", given(microphone?.noise_floor_db, (value) => `${number(value)} dB`)],
      ["Running for", given(rest.uptime_s, (value) => span(1000 * value))],
      ["Sound missed", rest.lost_s >= 1 && span(1000 * rest.lost_s)],
      ["Waiting to send", rest.backlog > 0 && count(rest.backlog, "alert")],
      ["Dropped for space", rest.given_up > 0 && count(rest.given_up, "alert")],
      ["Free space", given(rest.disk_free_mb, (value) => `${(value / 1000).toFixed(1)} GB`)],
      ["Temperature", given(rest.temperature_c, (value) => `${number(value)} °C`)],
      ...Object.entries(rest.versions ?? {}).map(([name, version]) => [wordsFor(VERSIONS, name), version]),
    ]),
    (rest.updates ?? []).map(updateLine),
    node.latitude != null && placeRow("Place", node, { node: node.id }),
    ((tone === "silent" && node.condition !== "refused") || node.condition === "unknown") && h("button.quiet", { onclick: retire }, "This node was taken down: hide it"),
  ];
}
