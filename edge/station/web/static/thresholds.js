// Sending a node new thresholds, and showing what became of them.

import { act, toast } from "./api.js";
import { h, icon, redraw } from "./dom.js";
import { capital, count, labelWords } from "./words.js";

const asPercent = (threshold) => String(Number((100 * threshold).toFixed(4)));

/** For all the labels that the node reports, or for `only` that one. */
export function thresholdForm(node, only) {
  const fields = h("div.fields");
  const outcome = h("p.outcome", { role: "status" });
  const everyNode = h("input", { type: "checkbox" });

  async function send(detect) {
    const labels = Object.keys(detect).map(labelWords).join(", ");
    if (everyNode.checked && !confirm(`Change ${labels} on every node that allows it?`)) return;
    const answer = await act("settings", everyNode.checked ? { all_nodes: true, detect } : { node, detect });
    if (answer && everyNode.checked) toast(`Sent to ${count(answer.nodes, "node")}.`);
  }

  function submit(event) {
    event.preventDefault();
    const inputs = [...fields.querySelectorAll("input[type=number]")].filter((input) => input.value);
    const changed = inputs.filter((input) => input.value !== input.defaultValue);
    const chosen = changed.length || !everyNode.checked ? changed : inputs;
    if (!chosen.length) return toast("Change a number first.");
    send(Object.fromEntries(chosen.map((input) => [input.dataset.key, { threshold: Number((input.value / 100).toFixed(6)) }])));
  }

  function draw(thresholds) {
    const labels = only ? [only] : Object.keys(thresholds);
    const reset = () => send(Object.fromEntries(labels.map((label) => [label, null])));
    return [
      labels.map((label) => field(label, Object.hasOwn(thresholds, label) && asPercent(thresholds[label]))),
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
      const known = Object.entries(thresholds).map(([label, value]) => `${labelWords(label)} ${asPercent(value)}%. `);
      redraw(fields, [thresholds, allowed], () => allowed
        ? draw(thresholds)
        : h("p.hint", {}, known, "This node takes no settings from the station. Its own file would need allow.settings: true."));
      const relevant = settings && (!only || Object.hasOwn(settings.detect, only));
      outcome.dataset.tone = { confirmed: "good", failed: "bad" }[settings?.state] ?? "idle";
      redraw(outcome, relevant && settings, () => relevant && outcomeOf(node, settings));
    },
  };
}

function field(label, value) {
  // At least 1, so that 0.9 typed for 90% is caught, and under 100, which would never alert.
  const limits = { min: Math.min(1, value || 1), max: Math.max(99.9999, value) };
  const name = `${labelWords(label)} threshold, percent`;
  return h("label.field", {}, h("span", {}, labelWords(label)),
    h("input", { type: "number", step: "any", inputmode: "decimal", value, ...limits, "data-key": label, "aria-label": name }), "%");
}

function outcomeOf(node, { state, error, detect }) {
  const change = Object.entries(detect).map(([label, entry]) =>
    `${labelWords(label)} ${entry?.threshold ? `${asPercent(entry.threshold)}%` : entry ? "changed" : "as in its own file"}`).join(", ");
  if (state === "confirmed") return [icon("check"), `Confirmed by ${node}: ${change}.`];
  if (state === "failed") return [icon("cross"), `Not changed. ${capital(error ?? "the node refused")}.`];
  return [h("span.spinner"), `Waiting for ${node} to confirm: ${change}.`];
}
