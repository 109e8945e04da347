// Marking many events at once. The list stands still meanwhile, so nothing unseen is swept up.

import { get, reason, toast } from "./api.js";
import { h, icon } from "./dom.js";
import { rowContent } from "./rows.js";
import { asSeen, judge } from "./verdicts.js";
import { VERDICTS, number } from "./words.js";

/** `page` is an answer of /api/events to `query`. */
export function selectionList(page, query, finish) {
  const chosen = new Map();
  const events = page.events.filter((event) => !event.test);
  const boxes = events.map((event) => h("input", { type: "checkbox", onchange: (change) => choose(event, change.target.checked) }));
  const total = h("p", { role: "status" });
  const buttons = Object.entries(VERDICTS).map(([verdict, text]) =>
    h(`button.${verdict}`, { onclick: () => mark(verdict) }, icon(verdict === "real" ? "check" : "cross"), text));

  function draw() {
    events.forEach((event, index) => (boxes[index].checked = chosen.has(event.id)));
    total.textContent = `${number(chosen.size)} selected`;
    for (const button of buttons) button.disabled = !chosen.size;
  }

  function choose(event, wanted) {
    if (wanted) chosen.set(event.id, asSeen(event));
    else chosen.delete(event.id);
    draw();
  }

  async function chooseAll() {
    try {
      const { events: all } = await get("selection", { ...query, through: page.arrival });
      for (const each of all) chosen.set(each.id, each);
      for (const event of events) chosen.set(event.id, asSeen(event));
      draw();
    } catch (error) {
      toast(reason(error));
    }
  }

  async function mark(verdict) {
    const others = [...chosen.values()].filter((each) => each.was && each.was !== verdict).length;
    if (others && !confirm(`${number(others)} of these already have the other verdict. Change them too?`)) return;
    for (const button of buttons) button.disabled = true;
    await judge([...chosen.values()], verdict);
    finish();
  }

  draw();
  return [
    h("div.choices.spaced", {},
      h("button", { onclick: chooseAll }, page.capped ? `The latest ${number(page.total)}` : `All ${number(page.total)}`),
      page.total > events.length && h("button", { onclick: () => events.forEach((event) => choose(event, true)) }, "This page"),
      h("button", { onclick: () => (chosen.clear(), draw()) }, "None")),
    h("ul.card.rows", {}, events.map((event, index) => h("li", {}, h("label.row.tick", {}, boxes[index], rowContent(event))))),
    h("div.verdict", {}, total, buttons),
  ];
}
