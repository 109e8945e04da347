// Silent trials, mutes, and notices for other sounds: the bar that shows them on every view, and the form.

import { act, get, reason } from "./api.js";
import { rangerName } from "./device.js";
import { h, labelled, options, redraw, table } from "./dom.js";
import { labelWords, moment, now, number, span } from "./words.js";

const TYPES = { mute: "Mute", trial: "Silent trial", notify: "Notices for another sound" };
const HOURS = {
  mute: { 1: "1 hour", 4: "4 hours", 8: "8 hours", 24: "1 day", 72: "3 days", 168: "7 days" },
  trial: { 24: "1 day", 72: "3 days", 168: "7 days", 336: "14 days", 720: "30 days" },
  notify: { 24: "1 day", 168: "7 days", 720: "30 days", 8760: "1 year" },
};
const USUAL_HOURS = { mute: "8", trial: "168", notify: "168" };
const THREATS = { "": "Every threat", chainsaw: "Chainsaw", gunshot: "Gunshot" };

function ruleLine(rule) {
  const what = `${rule.label ? `${labelWords(rule.label)} at ` : ""}${rule.node ?? "any node"}`;
  const why = [rule.reason, rule.ranger].filter(Boolean).join(", ");
  return h("p.rule", {},
    h("span", {},
      h("strong", {}, { mute: "Muted: ", trial: "Silent trial: ", notify: "Notices on: " }[rule.type]),
      rule.type === "notify" ? what : `no phone rings for ${what}`, ` until ${moment(rule.until_ms)}`, why && ` (${why})`, "."),
    h("button", { onclick: () => act("end-rule", { id: rule.id }) }, "End"));
}

export function showSilences(rules) {
  const silences = rules.filter((rule) => rule.type !== "notify");
  const element = document.getElementById("silences");
  // A line for each would cover a phone's screen.
  const folded = () => h("details", { open: element.firstChild?.open },
    h("summary", {}, `${silences.length} trials or mutes are on`), silences.map(ruleLine));
  redraw(element, silences, () => (silences.length > 1 ? folded() : silences.map(ruleLine)));
}

/** For one node, or with none for the fleet. */
export function noticesPanel(node) {
  const type = h("select", { onchange: drawFields }, options(TYPES));
  const [fields, switchedOn, rates] = [h("div.contents"), h("div"), h("div.rates")];
  const why = h("input", { maxlength: 200, placeholder: "Work crew" });
  let label, hours;

  function drawFields() {
    // A work crew explains a saw, and no shot.
    label = type.value === "notify" ? h("input", { required: true, placeholder: "axe, or Tawny Owl" })
      : h("select", {}, options(THREATS, type.value === "mute" ? "chainsaw" : ""));
    hours = h("select", {}, options(HOURS[type.value], USUAL_HOURS[type.value]));
    fields.replaceChildren(labelled("Sound", label), labelled("For", hours));
  }

  async function start(event) {
    event.preventDefault();
    const button = event.submitter;
    button.disabled = true;
    const rule = { type: type.value, node, label: label.value.trim() || null, hours: Number(hours.value), reason: why.value.trim(), ranger: rangerName() };
    if (await act("rule", rule)) form.open = false;
    button.disabled = false;
  }

  async function drawRates(event) {
    if (!event.target.open) return;
    try {
      const answer = await get("notice-rates", node ? { node } : {});
      redraw(rates, answer, () => rateTables(answer));
    } catch (error) {
      redraw(rates, null, () => h("p.hint", {}, reason(error)));
    }
  }

  drawFields();
  const form = h("details", {}, h("summary", {}, `Mute ${node ? "it" : "all"}, or start a silent trial`),
    h("form.filter", { onsubmit: start }, labelled("What", type), fields, labelled("Why", why), h("button.primary", {}, "Start")),
    h("p.hint", {}, "Threats are still recorded and listed. It ends by itself."));
  return {
    element: h("section.notices", {}, switchedOn, form, h("details", { ontoggle: drawRates }, h("summary", {}, "Notices a day at each threshold"), rates)),
    show(rules) {
      const own = rules.filter((rule) => rule.type === "notify" && (!node || [null, node].includes(rule.node)));
      redraw(switchedOn, own, () => own.map(ruleLine));
    },
  };
}

export const perDay = (rate) => (rate < 10 ? rate.toFixed(1) : number(rate));

function rateTables({ since_ms, rates }) {
  const heard = Object.entries(rates).filter(([, rows]) => rows.length);
  return [
    h("p.hint", {}, `From the last ${span(Math.max(0, now() - since_ms))}, with possible threats. `,
      heard.length ? "Less than a day counts as one, and folding is not counted. Nothing fainter than the first row was reported." : "No threat was heard."),
    heard.map(([kind, rows]) => table([`${labelWords(kind)} threshold`, "Notices a day", "Real ones kept"],
      rows.map((row) => [row.threshold.toFixed(2), perDay(row.a_day), number(row.real)]))),
  ];
}
