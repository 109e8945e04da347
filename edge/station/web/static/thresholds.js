// Sending a node new thresholds, and showing what became of them.

import { act, get, toast } from "./api.js";
import { h, icon, redraw } from "./dom.js";
import { perDay } from "./rules.js";
import { capital, count, labelWords, now, span } from "./words.js";

/** For all the labels that the node reports, or for `only` that one. */
export function thresholdForm(node, only) {
  const fields = h("div.fields");
  const outcome = h("p.outcome", { role: "status" });
  const everyNode = h("input", { type: "checkbox" });

  async function send(detect, warnings = []) {
    const labels = Object.keys(detect).map(labelWords).join(", ");
    const questions = [...warnings, everyNode.checked ? `Change ${labels} on every node that allows it?` : "Send it?"];
    if ((everyNode.checked || warnings.length) && !confirm(questions.join("\n\n"))) return;
    const answer = await act("settings", everyNode.checked ? { all_nodes: true, detect } : { node, detect });
    if (answer && everyNode.checked) toast(`Sent to ${count(answer.nodes, "node")}.`);
  }

  async function submit(event) {
    event.preventDefault();
    const inputs = [...fields.querySelectorAll("input[type=number]")].filter((input) => input.value);
    const changed = inputs.filter((input) => Number(input.value) !== Number(input.defaultValue));
    const chosen = changed.length || !everyNode.checked ? changed : inputs;
    if (!chosen.length) return toast("Change a number first.");
    const lowered = chosen.filter((input) => Number(input.value) < Number(input.defaultValue));
    const warnings = await Promise.all(lowered.map((input) =>
      loweringWarning(everyNode.checked ? null : node, input.dataset.key, Number(input.defaultValue), Number(input.value))));
    send(Object.fromEntries(chosen.map((input) => [input.dataset.key, { threshold: Number(input.value) }])), warnings);
  }

  function draw(thresholds) {
    const labels = only ? [only] : Object.keys(thresholds);
    const reset = () => send(Object.fromEntries(labels.map((label) => [label, null])));
    return [
      labels.map((label) => field(label, Object.hasOwn(thresholds, label) && thresholds[label])),
      h("button.primary", { "data-key": "send" }, "Send"),
      !only && h("label.tick", {}, everyNode, "to every node"),
      !only && h("button.quiet", { type: "button", onclick: reset }, "Back to the node's own settings"),
    ];
  }

  return {
    element: h("form.thresholds", { onsubmit: submit }, fields, outcome),
    show({ status, settings }) {
      const thresholds = status?.thresholds ?? {};
      const allowed = status?.allows?.includes("settings");
      const known = Object.entries(thresholds).map(([label, value]) => `${labelWords(label)} ${value}. `);
      redraw(fields, [thresholds, allowed, Boolean(status), settings?.state === "withdrawn"], () => allowed
        ? draw(thresholds)
        : h("p.hint", {}, known, status
          ? "This node takes no settings from the station. Its own file would need allow.settings: true."
          : "This node has not yet reported its thresholds."));
      const relevant = settings && (!only || Object.hasOwn(settings.detect, only));
      outcome.dataset.tone = { confirmed: "good", failed: "bad" }[settings?.state] ?? "idle";
      redraw(outcome, relevant && settings, () => relevant && outcomeOf(node, settings));
    },
  };
}

async function loweringWarning(node, label, present, threshold) {
  const warning = `Lowering ${labelWords(label)} from ${present} to ${threshold} lets through fainter sounds, and more false alarms.`;
  const answer = await get("notice-rates", { ...(node && { node }), threshold, present }).catch(() => null);
  const rates = answer && Object.hasOwn(answer.rates, label) && answer.rates[label];
  if (!rates) return warning;
  const [before, after] = [present, threshold].map((value) => rates.find((row) => row.threshold === value));
  const period = `In the last ${span(Math.max(0, now() - answer.since_ms))}`;
  return after.notices > before.notices
    ? `${warning} ${period}, it would have given at least ${count(after.notices - before.notices, "more notice")}: ${perDay(after.a_day)} a day in place of ${perDay(before.a_day)}.`
    : `${warning} ${period}, nothing in between was reported, but a node sends nothing below its possible threshold.`;
}

function field(label, value) {
  // Under 1, which would never alert.
  const limits = { min: Math.min(0.01, value || 1), max: Math.max(0.999999, value) };
  return h("label.field", {}, h("span", {}, labelWords(label)),
    h("input", { type: "number", step: "any", inputmode: "decimal", value, ...limits, "data-key": label, "aria-label": `${labelWords(label)} threshold` }));
}

function outcomeOf(node, { state, error, detect, can_withdraw }) {
  const change = Object.entries(detect).map(([label, entry]) =>
    `${labelWords(label)} ${entry?.threshold ?? (entry ? "changed" : "as in its own file")}`).join(", ");
  if (state === "confirmed") return [icon("check"), `Confirmed by ${node}: ${change}.`];
  if (state === "failed") return [icon("cross"), `Not changed. ${capital(error ?? "the node refused")}.`];
  if (state === "withdrawn") return `Nothing is waiting to change. ${node} keeps ${change}.`;
  return [
    h("span.spinner"), `Waiting for ${node} to confirm: ${change}.`,
    can_withdraw && h("button", { type: "button", onclick: () => act("withdraw", { id: node }) }, "Withdraw"),
  ];
}
