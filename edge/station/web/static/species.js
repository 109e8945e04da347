// Species by day and by hour of the day.

import { get, refresh, zone } from "./api.js";
import { backLink, h, redraw, table } from "./dom.js";
import { linkTo } from "./route.js";
import { recentRows } from "./rows.js";
import { count, nameOf, number } from "./words.js";

const PERIODS = [7, 14, 30, 90];
const HOURS = Array.from({ length: 24 }, (_, hour) => `${String(hour).padStart(2, "0")}:00`);
const STALE_MS = 30_000;
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export function speciesView() {
  const [periods, back, chart, recent] = [h("div.choices"), h("div"), h("div", { id: "species" }), h("section")];
  let days = 14;
  let activity, fetchedAt = 0;

  function choose(period) {
    [days, fetchedAt] = [period, 0];
    refresh();
  }

  return {
    element: h("div.single", {}, back, h("div.bar", {}, h("h1", {}, "Species"), periods), chart, recent),
    async show(_overview, label) {
      redraw(back, label, () => label && backLink(linkTo("species"), "All species"));
      redraw(periods, days, () => PERIODS.map((period) =>
        h("button", { "aria-pressed": String(period === days), onclick: () => choose(period), "data-key": period }, `${period} days`)));
      if (Date.now() - fetchedAt > STALE_MS || activity.days.length !== days) {
        activity = await get("species", { days, tz: zone });
        fetchedAt = Date.now();
      }
      const species = activity.species.filter((each) => !label || each.label === label);
      const dayNames = activity.days.map((day) => DAY.format(new Date(day)));
      redraw(chart, [dayNames, species, label], () => [barChart(dayNames, species), label && species.map((each) => countTables(dayNames, each))]);
      const events = label ? (await get("sightings", { label })).events : [];
      redraw(recent, events, () => recentRows(events));
    },
  };
}

function barChart(days, species) {
  if (!species.length) return h("p.hint", {}, "Nothing was heard in these days.");
  const axis = (title, ticks) => h("div.axis", {}, h("strong", {}, title), h("div", {}, ticks.map((tick) => h("span", {}, tick))));
  return [
    h("div.card.activity", {},
      h("div.line.axes", {}, h("span"), axis("By day", [days[0], days.at(-1)]), axis("By hour", ["0", "6", "12", "18", "24"])),
      species.map((each) =>
        h("a.line", { href: linkTo("species", each.label) },
          h("span.who", {}, h("strong", {}, nameOf(each)), h("span", {}, number(each.total)), each.common_name && h("em", {}, each.label)),
          bars("days", each.by_day, days),
          bars("hours", each.by_hour, HOURS)))),
    h("p.hint", {}, `${species.length > 1 ? "Tap a species for its numbers. " : ""}One count is one spell of song at one node. Each row has its own scale. Hours are in ${zone} time. `,
      "False alarms are left out. A node whose clock is not set counts by when its alerts arrived."),
  ];
}

function countTables(days, { by_day, by_hour }) {
  const rows = (names, counts) => names.map((name, index) => [name, number(counts[index])]);
  return h("div.card.padded.counts", {}, table(["Day", "Count"], rows(days, by_day).reverse()), table(["Hour", "Count"], rows(HOURS, by_hour)));
}

function bars(kind, counts, names) {
  const most = Math.max(...counts);
  return h(`span.bars.${kind}`, { role: "img", "aria-label": `Most at ${names[counts.indexOf(most)]}` },
    counts.map((value, index) => {
      const bar = h(value ? "i" : "i.none", { title: `${names[index]}: ${count(value, "time")}` });
      bar.style.height = `${(100 * value) / most}%`;
      return bar;
    }));
}
