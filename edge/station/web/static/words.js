// Numbers, times and states, as a ranger would say them.

import { h } from "./dom.js";

export const CONDITIONS = {
  deaf: { word: "Deaf", tone: "bad", meaning: "It is in touch, but its microphone gives no sound." },
  overdue: { word: "Overdue", tone: "silent", meaning: "It has missed two reports. Its power or its link may be down." },
  asleep: { word: "Battery flat", tone: "silent", meaning: "It has shut down, and starts again when the sun has charged it." },
  stopped: { word: "Stopped", tone: "silent", meaning: "It was switched off." },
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

export const labelWords = (label) => capital(label.replaceAll("_", " "));

export const nameOf = (item) => item.common_name ?? labelWords(item.label);

/** Rounded down, since no alert is ever 100% sure, and with a decimal where whole numbers say too little. */
export function percent(confidence) {
  const tenths = Math.min(Math.floor(confidence * 1000 + 1e-6), 999);
  return `${tenths >= 990 ? tenths / 10 : Math.floor(tenths / 10)}%`;
}

export function span(ms) {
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

export const place = (item) => item.latitude != null && `${item.latitude.toFixed(5)}, ${item.longitude.toFixed(5)}`;

export const nodesOf = (event) => [...new Set(event.incidents.map((incident) => incident.node))];
