// One event: who heard it, its clips, and the ranger's verdict.

import { get, isUnknown, post, refresh, zone } from "./api.js";
import { backLink, facts, h, icon, isSettling, redraw, settle } from "./dom.js";
import { eventPlaces } from "./places.js";
import { clipKey, clipPlayer, download } from "./player.js";
import { linkTo } from "./route.js";
import { emblem, tags } from "./rows.js";
import { deed, teamLog } from "./team.js";
import { thresholdForm } from "./thresholds.js";
import { asSeen, given, judge } from "./verdicts.js";
import { CONDITIONS, VERDICTS, ago, isThreat, moment, nameOf, nodesOf, number, score, span, timeOfDay } from "./words.js";

const PROMOTED = {
  neighbour: "No node was sure of it, but neighbours heard it at times that fit one sound.",
  persistence: "The node was not sure of it, but the sound went on.",
};
const WITHHELD = {
  folded: "This node fires far more than usual, so this was folded into one notice with its others.",
  trial: "No phone rang: it came during a silent trial.",
  muted: "No phone rang: notices were muted.",
  history: "No phone rang: it is from before this station knew the node.",
};

// A ranger who listened to one threat gets the next one played; nobody else's phone makes a sound unasked.
let playNext = false;

export function eventPanel() {
  const [element, more] = [h("div"), h("div")];
  let current = null;
  return {
    element,
    /** What goes under the map. */
    more,
    /** Resolves to the event, to null for none, or to undefined if another was chosen meanwhile. */
    async show(id, query, overview) {
      const key = id && linkTo("incidents", id, query);
      if (key !== (current?.key ?? null)) {
        current = id && { key, ...eventCard(id, query) };
        element.replaceChildren(...(current ? [backLink(linkTo("incidents", null, query), "Back to the list"), current.element] : []));
        more.replaceChildren(...(current ? [current.more] : []));
      }
      const mine = current;
      const event = mine && (await mine.show(overview));
      return mine === current ? event : undefined;
    },
  };
}

function eventCard(id, query) {
  const [heading, choices, verdict, notes, places, advice] = ["header", "div", "div.verdict", "div", "section", "div"].map((tag) => h(tag));
  const [player, team] = [clipPlayer(playNext), teamLog(id)];
  const element = h("article.card.padded", { id: "event" }, heading, player.element, choices, verdict, notes);
  const more = h("article.card.padded", { id: "response", hidden: true }, places, team.element, advice);
  let answer, nodes, chosen, form;
  let seen; // the event as the ranger has had it in front of them
  let busy = false;
  let round = 0; // on a slow link, an old answer may come after a newer one
  playNext = false;

  async function show(overview) {
    const mine = ++round;
    let latest;
    try {
      latest = await get("event", { ...query, id, tz: zone });
    } catch (error) {
      if (!isUnknown(error)) throw error;
      redraw(heading, null, () => h("p", {}, error.status === 404 ? error.message : "There is no such incident: the address has a mistake."));
      return null;
    }
    if (answer && mine !== round) return latest.event;
    if (!answer) begin(latest);
    [answer, nodes] = [latest, overview.nodes];
    draw();
    if (answer.next_clip) download(answer.next_clip).catch(() => {});
    if (form) form.show(await get("node", { id: answer.event.incidents[0].node }));
    return latest.event;
  }

  function begin({ event, best_clip, next }) {
    seen = asSeen(event);
    chosen = best_clip;
    if (element.isConnected) settle();
    if (isThreat(event) && !event.verdict) {
      post("prefetch", { ids: [event.id, ...next] }).then(({ asked }) => asked && refresh(), () => {});
    }
  }

  function draw() {
    const { event, clips, actions, record } = answer;
    if (given.get(event.id) === event.verdict) seen.was = event.verdict;
    const clip = clips.find((each) => chosen && clipKey(each) === clipKey(chosen)) ?? clips[0];
    const node = nodes.find((each) => each.id === clip?.node);
    const judgement = actions.findLast((action) => action.type === "verdict");
    const choose = (next) => {
      chosen = next;
      draw();
    };
    more.hidden = event.test;
    redraw(heading, event, () => describe(event));
    redraw(notes, [event, record], () => explain(event, record));
    player.show(clip, clip?.state === "waiting" && CONDITIONS[node?.condition]?.tone === "silent");
    redraw(choices, [event.incidents, clips, clip], () => clipButtons(event, clips, clip, choose));
    redraw(verdict, [event.version, event.verdict, seen, judgement], () => !event.test && verdictBar(event, judgement));
    redraw(places, [event.locations, event.incidents], () => eventPlaces(event));
    team.show(event, actions);
    redraw(advice, event.verdict === "false", () => {
      const [first] = event.incidents;
      form = event.verdict === "false" && thresholdForm(first.node, event.label);
      const peak = Math.max(...event.incidents.filter((each) => each.node === first.node).map((each) => each.confidence));
      return form && h("section.advice", {},
        h("h2", {}, `Too many false alarms from ${first.node}?`), h("p.hint", {}, thresholdAdvice(peak)), form.element);
    });
  }

  function verdictBar(event, judgement) {
    function catchUp() {
      if (event.version !== seen.seen) chosen = answer.clips.at(-1);
      seen = asSeen(event);
      settle();
      draw();
    }
    if (event.version !== seen.seen) return [h("p.changed", {}, "More was heard since you opened this."), h("button.primary", { onclick: catchUp }, "Show the latest")];
    if (event.verdict !== seen.was) return [h("p.changed", {}, `Meanwhile: ${judgement ? deed(judgement) : "the verdict changed"}.`), h("button.primary", { onclick: catchUp }, "OK")];
    const question = answer.clips.length > 1 ? `Was it real? This covers all ${number(answer.clips.length)} clips.` : "Was it real?";
    return [
      h("p", {}, event.verdict ? (judgement ? `${deed(judgement)}.` : "Saved.") : question,
        event.verdict && h("button.quiet", { onclick: () => give(null) }, "Remove")),
      Object.entries(VERDICTS).map(([value, text]) =>
        h(`button.${value}`, { "aria-pressed": String(event.verdict === value), "data-key": value, onclick: () => give(value) },
          icon(value === "real" ? "check" : "cross"), text)),
    ];
  }

  async function give(value) {
    const { event, next } = answer;
    if (busy || isSettling() || value === event.verdict) return;
    busy = true;
    verdict.setAttribute("aria-busy", "true");
    const here = linkTo("incidents", event.id, query);
    const saved = await judge([{ ...seen }], value, `${nameOf(event)} at ${event.incidents[0].node}`, () => location.replace(here));
    busy = false;
    verdict.removeAttribute("aria-busy");
    // Replaced, not added to the history, so that Back is one step to the list.
    if (saved && !event.verdict && isThreat(event) && next.length && element.isConnected) {
      playNext = player.played;
      location.replace(linkTo("incidents", next[0], query));
    }
  }

  return { element, more, show };
}

function thresholdAdvice(peak) {
  const enough = Math.floor(1000 * peak + 1) / 1000;
  return enough < 1
    ? `A threshold of ${enough} would have kept this one quiet, and also any real one that scores as low.`
    : "This one had the top score. A threshold high enough to keep it quiet would miss many real ones.";
}

function describe(event) {
  const [first] = event.incidents;
  const lasted = Math.max(...event.incidents.map((each) => each.last_ms - each.began_ms));
  const rounds = Math.max(...event.incidents.map((each) => each.count));
  const length = {
    live: ["Last heard", ago(event.last_ms)],
    ended: ["Lasted", event.kind !== "gunshot" && lasted >= 1000 && span(lasted)],
    unfinished: ["Last heard", !event.test && [ago(event.last_ms), "; no end was reported"]],
  }[event.progress];
  return [
    h("div.name", {}, emblem(event), h("h1", {}, nameOf(event)), tags(event), event.common_name && h("em", {}, event.label)),
    facts([
      [first.synced ? "Began" : "Received", moment(event.began_ms)],
      [nodesOf(event).length > 1 ? "First heard by" : "Node", h("a", { href: linkTo("nodes", first.node) }, first.node)],
      ["Score", !event.test && score(event.confidence)],
      length,
      ["Shots", event.kind === "gunshot" && rounds > 1 && `about ${rounds}`],
    ]),
  ];
}

function explain(event, record) {
  const judged = record.real + record.false;
  return [
    event.test && "Someone sent this to test the node. Nothing was heard.",
    !event.incidents[0].synced && "The node's clock was not set, so this may have happened earlier.",
    event.category === "possible" && "It scored too low to ring a phone, and nothing else has borne it out.",
    event.promoted && `Promoted. ${PROMOTED[event.promoted] ?? ""}`,
    WITHHELD[event.withheld],
    !event.test && `A score says how like the real thing a sound was, not how likely it is to be real.${
      judged ? ` Of the last ${number(judged)} checked at ${event.incidents[0].node}, ${number(record.real)} ${record.real === 1 ? "was" : "were"} real.` : ""}`,
  ].filter(Boolean).map((text) => h("p.hint", {}, text));
}

/** A button for every clip, and one that cannot be pressed for a node that offers none. */
function clipButtons(event, clips, shown, choose) {
  const nodes = nodesOf(event);
  if (nodes.length === 1 && clips.length < 2) return null;
  return h("div.choices.clips", {}, nodes.map((node, rank) => {
    const own = clips.filter((clip) => clip.node === node);
    const { began_ms, synced } = event.incidents.find((each) => each.node === node);
    const order = nodes.length > 1 && [node, h("small", {}, !synced ? "no clock" : rank ? `+${span(began_ms - event.began_ms)}` : "first")];
    if (!own.length) return h("button", { disabled: true }, order);
    return own.map((clip, index) =>
      h("button", { "aria-pressed": String(clip === shown), onclick: () => choose(clip), "data-key": clipKey(clip) },
        order && !index ? order : [order && node, h(order ? "small" : "span", {}, timeOfDay(clip.time_ms))]));
  }));
}
