// One event: who heard it, its sound, and the ranger's verdict.

import { Refusal, act, address, get, reason, request, toast } from "./api.js";
import { backLink, facts, h, icon, linkTo, redraw } from "./dom.js";
import { emblem, tags } from "./rows.js";
import { thresholdForm } from "./thresholds.js";
import { CONDITIONS, ago, capital, count, moment, nameOf, percent, place, span } from "./words.js";

export function eventPanel() {
  const element = h("div");
  let current = null;
  return {
    element,
    /** Resolves to the event, to null for none, or to undefined if another was chosen meanwhile. */
    async show(id) {
      if (id !== (current?.id ?? null)) {
        current = id && eventCard(id);
        element.replaceChildren(...(current ? [backLink("incidents", "All incidents"), current.element] : []));
      }
      const mine = current;
      const event = mine && (await mine.show());
      return mine === current ? event : undefined;
    },
  };
}

function eventCard(id) {
  const [heading, hearers, sound, verdict, advice] = ["header", "div", "div.sound", "div.verdict", "div"].map((tag) => h(tag));
  const element = h("article.card.padded", { id: "event" }, heading, hearers, sound, verdict, advice);
  let chosen, form;
  let round = 0; // on a slow link, an old answer may come after a newer one

  async function show() {
    const mine = ++round;
    let answer;
    try {
      answer = await get("event", { id });
    } catch (error) {
      if (!(error instanceof Refusal && [400, 404].includes(error.status))) throw error;
      redraw(heading, null, () => h("p", {}, "There is no such incident."));
      return null;
    }
    const { event, clips } = answer;
    if (mine !== round) return event;
    chosen ??= (event.incidents.find((each) => clips[each.id].state !== "none") ?? event.incidents[0]).id;
    const incident = event.incidents.find((each) => each.id === chosen);
    const choose = (next) => {
      chosen = next;
      show();
    };
    redraw(heading, [event, chosen], () => describe(event, incident));
    redraw(hearers, [event.incidents, chosen], () => event.incidents.length > 1 && hearerButtons(event, chosen, choose));
    redraw(verdict, event.verdict, () => !event.test && verdictButtons(event));

    const clip = clips[chosen];
    const advised = event.verdict === "false";
    const health = (advised || clip.state === "waiting") && (await get("node", { id: incident.node }));
    if (mine !== round) return event;
    const away = clip.state === "waiting" && CONDITIONS[health.node.condition].tone === "silent";
    redraw(sound, [chosen, clip, away], () => soundOf(incident, clip, away));
    redraw(advice, advised && chosen, () => {
      form = advised && thresholdForm(incident.node, event.label);
      return advised && h("section.advice", {},
        h("h2", {}, `Too many false alarms from ${incident.node}?`),
        h("p.hint", {}, thresholdAdvice(incident.confidence)),
        form.element);
    });
    if (form) form.show(health);
    return event;
  }
  return { id, element, show };
}

function thresholdAdvice(confidence) {
  const enough = Math.floor(1000 * confidence + 1) / 10;
  return enough < 100
    ? `A threshold of ${enough}% would have kept this one quiet, and also any real one that is as faint.`
    : "The node was very sure of this one. A threshold high enough to keep it quiet would miss many real ones.";
}

function describe(event, incident) {
  const lasted = event.last_ms - event.began_ms;
  const length = {
    live: ["Last heard", ago(event.last_ms)],
    ended: ["Lasted", event.kind !== "gunshot" && lasted >= 1000 && span(lasted)],
    unfinished: ["Last heard", !event.test && [ago(event.last_ms), "; no end was reported"]],
  }[event.progress];
  return [
    h("div.name", {}, emblem(event), h("h1", {}, nameOf(event)), tags(event), event.common_name && h("em", {}, event.label)),
    facts([
      [incident.synced ? "Began" : "Received", moment(incident.began_ms)],
      length,
      ["Shots", event.kind === "gunshot" && incident.count > 1 && `about ${incident.count}`],
      ["Confidence", !event.test && percent(incident.confidence)],
      ["Node", h("a", { href: linkTo("nodes", incident.node) }, incident.node)],
      ["Node's place", place(incident)],
    ]),
    !incident.synced && h("p.hint", {}, "The node's clock was not set, so this may have happened earlier."),
    event.test && h("p.hint", {}, "Someone sent this to test the node. Nothing was heard."),
  ];
}

function hearerButtons(event, chosen, choose) {
  return [
    h("p.hint", {}, `One event, heard ${count(event.incidents.length, "time")}. The node that heard it first is probably the nearest.`),
    h("div.choices", {}, event.incidents.map((each, index) => {
      const later = each.began_ms - event.began_ms;
      return h("button", { "aria-pressed": String(each.id === chosen), onclick: () => choose(each.id), "data-key": each.id },
        each.node, h("small", {}, index ? `+${later < 60_000 ? `${(later / 1000).toFixed(1)} s` : span(later)}` : "first"));
    })),
  ];
}

function soundOf(incident, clip, away) {
  const fetchButton = (text) => h("button.primary", { onclick: () => act("clip", { id: incident.id }) }, icon("play"), text);
  const note = (...children) => h("div.placeholder", {}, children);
  switch (clip.state) {
    case "none":
      return note(h("p", {}, "The node offers no sound for this incident."));
    case "available":
      return note(fetchButton("Get the sound"), h("p", {}, "A few seconds of it are kept on the node."));
    case "waiting":
      return note(h("span.spinner"), h("p", {}, away
        ? `${incident.node} is out of touch. It will be asked when it is back.`
        : `Asking ${incident.node}. You can leave this page meanwhile.`));
    case "failed":
      return note(h("p", {}, `No sound came. ${capital(clip.error)}.`), fetchButton("Try again"));
    default:
      return player(incident);
  }
}

let playingUrl;

function player({ id }) {
  const audio = h("audio", { controls: true });
  const cursor = h("span.cursor");
  function follow() {
    cursor.style.left = `${(100 * audio.currentTime) / audio.duration}%`;
    if (!audio.paused) requestAnimationFrame(follow);
  }
  function playFrom(click) {
    if (!audio.duration) return;
    audio.currentTime = (audio.duration * click.offsetX) / click.target.clientWidth;
    audio.play();
  }
  audio.addEventListener("play", follow);
  audio.addEventListener("seeked", follow);
  // Fetched whole, so that every browser can seek in it.
  request(address("clip.wav", { id })).then((response) => response.blob()).then((blob) => {
    URL.revokeObjectURL(playingUrl);
    audio.src = playingUrl = URL.createObjectURL(blob);
  }, (error) => toast(reason(error)));
  return [
    h("div.spectrogram", {},
      h("img", { src: address("clip.png", { id }), alt: "Spectrogram: time runs to the right, and higher sounds are higher up", onclick: playFrom }),
      h("span.scale", { "aria-hidden": "true" }, ["8 kHz", "4", "0"].map((text) => h("span", {}, text))),
      cursor),
    audio,
  ];
}

function verdictButtons(event) {
  const button = (verdict, symbol, text) =>
    h(`button.${verdict}`, {
      "aria-pressed": String(event.verdict === verdict),
      "data-key": verdict,
      onclick: () => act("verdict", { id: event.id, verdict: event.verdict === verdict ? null : verdict }),
    }, icon(symbol), text);
  return [
    h("p", {}, event.verdict ? "Saved. Press it again to undo." : "Was it real?"),
    button("real", "check", "Real"),
    button("false", "cross", "False alarm"),
  ];
}
