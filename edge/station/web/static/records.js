// Downloads, and the station's own bookkeeping.

import { address, get, zone } from "./api.js";
import { facts, h, icon, redraw } from "./dom.js";
import { nameField, signOutButton } from "./session.js";
import { count, number } from "./words.js";

const PERIODS = { 7: "Last 7 days", 30: "Last 30 days", 365: "Last year", "": "Everything" };
const COUNTS = {
  repeat: "Repeats, stored once",
  junk: "Skipped: unreadable",
  oversized: "Skipped: too large",
  wrong_node: "Skipped: another node's name",
  unasked_clip: "Skipped: sound not asked for",
  failed: "Skipped: a fault of the station",
  undelivered: "Notices given up",
};

export function recordsView() {
  const period = h("select", { "aria-label": "Period" },
    Object.entries(PERIODS).map(([value, text]) => h("option", { value, selected: value === "30" }, text)));
  const threatsOnly = h("input", { type: "checkbox" });
  const download = h("a.button.primary", { download: true }, icon("download"), "Download CSV");
  const aim = () => {
    download.href = address("incidents.csv", { tz: zone, threats_only: threatsOnly.checked, ...(period.value && { days: period.value }) });
  };
  aim();
  const [verdicts, station] = [h("div"), h("div")];
  const leave = signOutButton();

  return {
    element: h("div.single.narrow", {},
      h("section.card.padded", { onchange: aim },
        h("h1", {}, "Incidents"),
        h("p.hint", {}, "A spreadsheet with a row for each incident: when, where, what, its score, and your verdict."),
        h("div.fields", {}, period, h("label.tick", {}, threatsOnly, "threats only"), download)),
      h("section.card.padded", {},
        h("h1", {}, "Verdicts and their sounds"),
        h("p.hint", {}, "For whoever tunes or trains the nodes. Only sounds that were fetched are included. They may hold voices, so share them with care."),
        verdicts),
      h("section.card.padded", { id: "station" }, h("h1", {}, "This station"), station),
      h("section.card.padded.you", {}, h("h1", {}, "You"), nameField(), leave)),
    async show({ forwarding }) {
      const records = await get("records");
      redraw(verdicts, records.verdicts, () => records.verdicts
        ? h("a.button", { href: address("verdicts.zip"), download: true }, icon("download"), `Download ${count(records.verdicts, "verdict")}`)
        : h("p", {}, "There are none yet. Open an incident and mark it real or false."));
      redraw(station, [records, forwarding], () => [
        facts([
          ["Alerts stored", number(records.alerts)],
          ...Object.entries(COUNTS).map(([name, text]) => [text, records.counts[name] && number(records.counts[name])]),
          ...forwarding.map(({ target, waiting }) => [target, waiting ? `${count(waiting, "notice")} waiting` : "Nothing waiting"]),
          ["Forwarding", !forwarding.length && "Not set up"],
        ]),
      ]);
    },
  };
}
