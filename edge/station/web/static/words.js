// Numbers, times and states, as a ranger would say them.

import { h } from "./dom.js";

export const CONDITIONS = {
  deaf: { word: "Deaf", tone: "bad", meaning: "It is in touch, but hears nothing." },
  refused: { word: "Alerts refused", tone: "silent", meaning: "It hears, but the broker will not take its alerts. They wait on the node until the broker's access list is corrected." },
  overdue: { word: "Overdue", tone: "silent", meaning: "It has missed two reports. Its power or its link may be down." },
  asleep: { word: "Battery flat", tone: "silent", meaning: "It has shut down, and starts again when the sun has charged it." },
  stopped: { word: "Stopped", tone: "silent", meaning: "It was switched off." },
  planned: { word: "Never connected", tone: "silent", meaning: "It is in the fleet's plan, but nothing has come from it." },
  offline: { word: "Link lost", tone: "silent", meaning: "It keeps what it hears, and sends it when the link is back." },
  low_battery: { word: "Low battery", tone: "low", meaning: "It saves power: birds go first, then it listens only part of the time." },
  unknown: { word: "No report yet", tone: "idle", meaning: "Its alerts arrive, but it has not said how it is." },
  starting: { word: "Starting", tone: "idle", meaning: "It will be listening in a moment." },
  resting: { word: "Resting", tone: "idle", meaning: "It is between two listening periods." },
  listening: { word: "Listening", tone: "good", meaning: "" },
};

export const isThreat = (event) => !event.test && ["chainsaw", "gunshot"].includes(event.kind);

export const number = (value) => Math.round(value).toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => capital(text.replace(/\.?$/, "."));

export const labelWords = (label) => capital(label.replaceAll("_", " "));

export const nameOf = (item) => item.common_name ?? labelWords(item.label);

/** Rounded down, so that a threshold above the number shown is above the score, and finer near 1. */
export function score(confidence) {
  const thousandths = Math.min(Math.floor(confidence * 1000 + 1e-6), 999);
  return thousandths >= 990 ? (thousandths / 1000).toFixed(3) : (Math.floor(thousandths / 10) / 100).toFixed(2);
}

export const metres = (m) => (m < 1000 ? `${Math.ceil(m)} m` : `${(m / 1000).toFixed(1)} km`);

export const VERDICTS = { real: "Real", false: "False alarm" };

export const OUTCOMES = { nothing_found: "Nothing found", traces_found: "Traces found", people_found: "People found", permitted: "Permitted work", not_reached: "Not reached" };

export function span(ms) {
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 5400) return `${Math.floor(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : count(Math.floor(seconds / 86400), "day");
}

// Ages go by the station's clock, which a phone's may not match.
let stationAheadMs = 0;

export const now = () => Date.now() + stationAheadMs;

const age = (ms) => (now() - ms < 60_000 ? "just now" : `${span(now() - ms)} ago`);

export function setClock(stationMs) {
  stationAheadMs = stationMs - Date.now();
  for (const element of document.querySelectorAll("time[data-ms]")) {
    const text = age(Number(element.dataset.ms));
    if (element.textContent !== text) element.textContent = text;
  }
}

export const ago = (ms) => h("time", { "data-ms": ms, title: moment(ms) }, age(ms));

const MOMENT = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });

export const moment = (ms) => MOMENT.format(ms);

const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export const timeOfDay = (ms) => TIME.format(ms);

export const place = (item) => item.latitude != null && `${item.latitude.toFixed(5)}, ${item.longitude.toFixed(5)}`;

export const nodesOf = (event) => [...new Set(event.incidents.map((incident) => incident.node))];

/** A listening node that needs a visit is not shown as well. */
export function toneOfNode(node) {
  const { tone } = CONDITIONS[node.condition];
  return node.visits.length && ["good", "idle"].includes(tone) ? "low" : tone;
}
