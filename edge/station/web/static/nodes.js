// The fleet: the nodes that need a visit first, the plan, and one node's health and thresholds.

import { Refusal, act, get } from "./api.js";
import { backLink, facts, h, linkTo, redraw } from "./dom.js";
import { makePlan, marker } from "./plan.js";
import { recentRows } from "./rows.js";
import { thresholdForm } from "./thresholds.js";
import { CONDITIONS, ago, capital, count, labelWords, number, place, span } from "./words.js";

const MOST_ROWS = 100;
const ORDER = Object.keys(CONDITIONS);
const MICROPHONE = { ok: "Working", flat: "Gives only silence", files: "Playing recordings" };

export function nodesView() {
  const search = h("input.search", { type: "search", placeholder: "Find a node", "aria-label": "Find a node", oninput: drawList });
  const [heading, list, detail, recent] = [h("h2"), h("div", { id: "nodes" }), h("div"), h("section")];
  const plan = makePlan();
  let fleet, selected, card;

  function drawList() {
    const worry = (node) => ORDER.indexOf(node.condition) - (node.problems || node.lost ? 0.5 : 0);
    const found = fleet.filter((node) => node.id.toLowerCase().includes(search.value.trim().toLowerCase()));
    const rows = found.sort((a, b) => worry(a) - worry(b)).slice(0, MOST_ROWS);
    heading.textContent = count(fleet.length, "node");
    search.hidden = fleet.length < 16;
    redraw(list, [rows, found.length, selected], () => [
      rows.length ? h("ul.card.rows", {}, rows.map((node) => nodeRow(node, selected)))
        : h("p.hint", {}, fleet.length ? "No node has that name." : "A node appears here when it first reports."),
      found.length > rows.length && h("p.hint", {}, `And ${number(found.length - rows.length)} more. Type a name to find one.`),
    ]);
  }

  return {
    element: h("div.split.plan-first", {}, h("div.list", {}, heading, search, list), h("div.side", {}, detail, plan.element, recent)),
    async show(overview, item) {
      fleet = overview.nodes.map((node) => ({ ...node, lost: Object.hasOwn(overview.lost, node.id) && overview.lost[node.id] }));
      if (item !== selected) {
        card = item && nodeCard(item);
        detail.replaceChildren(...(card ? [backLink("nodes", "All nodes"), card.element] : []));
      }
      selected = item;
      drawList();
      plan.show(overview.nodes, overview.unchecked, item);
      const events = (await card?.show()) ?? [];
      if (item === selected) redraw(recent, events, () => recentRows(events));
    },
  };
}

function nodeRow(node, selected) {
  const { word, tone } = CONDITIONS[node.condition];
  const notes = [word, node.problems && count(node.problems, "problem"), node.lost && `${count(node.lost, "alert")} lost`];
  return h("li", {},
    h("a.row", { href: linkTo("nodes", node.id), "aria-current": node.id === selected && "true", "data-key": node.id },
      h("span.emblem", { "data-tone": tone }, marker(tone)),
      h("span.what", {}, h("strong", {}, node.id), h("span.where", {}, notes.filter(Boolean).join(" · "))),
      h("span.when", {}, ago(node.heard_ms))));
}

function nodeCard(id) {
  const [health, form] = [h("header"), thresholdForm(id)];
  const settings = h("section.advice", { hidden: true },
    h("h2", {}, "Thresholds"),
    h("p.hint", {}, "How sure the node must be before it alerts. Higher gives fewer false alarms, but misses more far sounds."),
    form.element);
  return {
    element: h("article.card.padded", { id: "node" }, health, settings),
    async show() {
      let answer;
      try {
        answer = await get("node", { id });
      } catch (error) {
        if (!(error instanceof Refusal && [400, 404].includes(error.status))) throw error;
        return redraw(health, null, () => h("p", {}, "There is no such node."));
      }
      redraw(health, [answer.node, answer.status, answer.missing], () => describe(answer));
      settings.hidden = !answer.status;
      form.show(answer);
      return answer.events;
    },
  };
}

function describe({ node, status, missing }) {
  const { word, tone, meaning } = CONDITIONS[node.condition];
  const { microphone, battery, problems = [], ...rest } = status ?? {};
  const given = (value, words) => value != null && words(value);
  async function retire() {
    if (!confirm(`Hide ${node.id}? Its incidents stay, and it comes back if it reports again.`)) return;
    if (await act("retire", { id: node.id })) location.hash = linkTo("nodes");
  }
  return [
    h("div.name", {}, h("span.emblem", { "data-tone": tone }, marker(tone)), h("h1", {}, node.id), h("span.tag", { "data-tone": tone }, word)),
    meaning && h("p.hint", {}, meaning),
    problems.map((problem) => h("p.problem", {}, capital(problem))),
    missing.asked > 0 && h("p.problem", {}, `${count(missing.asked, "alert")} went missing on the way. The node is being asked again.`),
    missing.lost > 0 && h("p.problem", {}, `${count(missing.lost, "alert")} never arrived, and asking again brought nothing. `,
      h("button.quiet", { onclick: () => act("ask-again", { id: node.id }) }, "Ask once more")),
    facts([
      ["Last message", ago(node.heard_ms)],
      ["Microphone", microphone && [MICROPHONE[microphone.state] ?? labelWords(microphone.state), ...microphone.faults.map((fault) => `, ${fault.replace("_", " ")}`)]],
      ["Battery", given(battery?.percent, (value) => `${number(value)}%`) || given(battery?.volts, (value) => `${value.toFixed(1)} V`)],
      ["Place", place(node)],
      ["Clock", rest.clock && rest.clock !== "synced" && "Not set"],
      ["Background noise", given(microphone?.noise_floor_db, (value) => `${number(value)} dB`)],
      ["Running for", given(rest.uptime_s, (value) => span(1000 * value))],
      ["Sound missed", rest.lost_s >= 1 && span(1000 * rest.lost_s)],
      ["Waiting to send", rest.backlog > 0 && count(rest.backlog, "alert")],
      ["Dropped for space", rest.given_up > 0 && count(rest.given_up, "alert")],
      ["Free space", given(rest.disk_free_mb, (value) => `${(value / 1000).toFixed(1)} GB`)],
      ["Temperature", given(rest.temperature_c, (value) => `${number(value)} °C`)],
    ]),
    rest.versions && h("p.hint", {}, Object.entries(rest.versions).map((pair) => pair.join(" ")).join(" · ")),
    (tone === "silent" || node.condition === "unknown") && h("button.quiet", { onclick: retire }, "This node was taken down: hide it"),
  ];
}
