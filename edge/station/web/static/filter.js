// Choosing which events to list. The choice lives in the address, so Back and a shared link keep it.

import { h, labelled, options, redraw } from "./dom.js";
import { linkTo } from "./route.js";

export const LISTS = {
  unchecked: "Threats to check",
  possible: "Possible threats",
  checked: "Checked threats",
  real: "Marked real",
  false: "Marked false",
  threats: "All threats",
  other: "Birds and other sounds",
  all: "Everything",
};
const KINDS = { "": "Any", gunshot: "Gunshot", chainsaw: "Chainsaw", species: "Bird", sound: "Other sound" };

export function filterForm() {
  const element = h("form.card.padded.filter", { hidden: true, onchange: apply, onsubmit: (event) => event.preventDefault() });

  function apply(change) {
    const query = Object.fromEntries(new FormData(element));
    // No bird is among the threats.
    if (change.target.name === "kind" && ["species", "sound"].includes(query.kind) && !["real", "false", "all"].includes(query.list)) query.list = "other";
    location.hash = linkTo("incidents", null, query);
  }

  return {
    element,
    show(nodes, query) {
      const names = [...new Set([...nodes.map((node) => node.id), query.node].filter(Boolean))];
      const menu = (name, choices) => h("select", { name, "data-key": name }, options(choices, query[name]));
      const day = (name) => h("input", { name, type: "date", value: query[name] });
      // While a date is typed, each digit changes the address, and a new field would lose the caret.
      const typing = element.contains(document.activeElement) && document.activeElement.type === "date";
      if (!element.hidden && !typing) redraw(element, [names, query], () => [
        labelled("Show", menu("list", LISTS)),
        labelled("Kind", menu("kind", KINDS)),
        labelled("From", day("from")),
        labelled("To", day("to")),
        labelled("Node", menu("node", new Map([["", "Any"], ...names.map((name) => [name, name])]))),
      ]);
    },
  };
}

export const filterWords = ({ kind, node, from, to }) =>
  [kind && KINDS[kind], node && `at ${node}`, from && `from ${from}`, to && `to ${to}`].filter(Boolean).join(" ");
