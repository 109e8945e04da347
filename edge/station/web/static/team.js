// Who did what about an event, and the form to add to it.

import { act } from "./api.js";
import { rangerName } from "./device.js";
import { h, options, redraw, settle } from "./dom.js";
import { nameField } from "./session.js";
import { OUTCOMES, moment } from "./words.js";

const DEEDS = {
  verdict: (value) => (value ? `marked it ${value}` : "removed the verdict"),
  on_my_way: (value) => (value ? "set off" : "turned back"),
  note: (value) => `wrote: ${value}`,
  outcome: (value) => `reported: ${OUTCOMES[value] ?? value}`,
};

export const deed = (action) => `${action.ranger || "Someone"} ${DEEDS[action.type](action.value)}`;

export function teamLog(id) {
  const [log, walk, name] = [h("ul.log"), h("span"), nameField(true)];
  const note = h("input", { maxlength: 1000, placeholder: "A note", "aria-label": "Note" });
  const outcome = h("select", { "aria-label": "Outcome" }, options({ "": "Outcome…", ...OUTCOMES }));
  const element = h("form.team", { onsubmit: save },
    h("h2", {}, "Who did what"), log, name, walk, note, outcome, h("button", {}, "Save"));
  name.hidden = Boolean(rangerName());
  let busy = false;

  async function send(type, value) {
    if (busy || !element.reportValidity()) return false;
    busy = true;
    const saved = await act("action", { id, type, value, ranger: rangerName() });
    busy = false;
    settle();
    return saved;
  }

  // What was typed stays until the station has it.
  async function save(event) {
    event.preventDefault();
    if (note.value.trim() && (await send("note", note.value.trim()))) note.value = "";
    if (outcome.value && (await send("outcome", outcome.value))) outcome.value = "";
  }

  return {
    element,
    show(event, actions) {
      const going = event.response.on_the_way.includes(rangerName());
      redraw(log, actions, () => actions.map((action) => h("li", {}, deed(action), h("small", {}, moment(action.time_ms)))));
      redraw(walk, going, () =>
        h(going ? "button" : "button.primary", { type: "button", onclick: () => send("on_my_way", going ? null : "yes") }, going ? "I turned back" : "On my way"));
    },
  };
}
