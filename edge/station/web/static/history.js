// A node's battery and noise floor over the last weeks.

import { h, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [300, 60];
const GAP_MS = 6 * 3_600_000;
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

export function historyCharts(readings) {
  const series = (key) => readings.filter((each) => each[key] != null).map((each) => [each.time_ms, each[key]]);
  const charts = [
    chart("Battery", series("battery_percent"), "%", () => [0, 100])
      || chart("Battery", series("battery_volts"), " V", (low, high) => [Math.floor(low), Math.floor(high) + 1]),
    chart("Background noise", series("noise_floor_db"), " dB", (low, high) => [10 * Math.floor(low / 10), 10 * Math.floor(high / 10) + 10]),
  ].filter(Boolean);
  return charts.length > 0 && h("div.charts", {}, charts);
}

function chart(title, points, unit, axis) {
  if (points.length < 2) return null;
  const values = points.map(([, value]) => value);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const [low, high] = axis(least, most);
  const [first, last] = [points[0][0], points.at(-1)[0]];
  // The line breaks where the node was silent.
  const d = points.map(([time, value], index) => {
    const xy = `${((WIDTH * (time - first)) / (last - first)).toFixed(1)} ${((HEIGHT * (high - value)) / (high - low)).toFixed(1)}`;
    return index && time - points[index - 1][0] < GAP_MS ? `L${xy}` : `M${xy}h0`;
  }).join("");
  const shown = (value) => value.toFixed(unit === " V" ? 1 : 0);
  return h("figure.chart", {},
    h("figcaption", {}, h("strong", {}, title), `${shown(least)} to ${shown(most)}${unit}`),
    h("div.ticks", {}, h("span", {}, `${high}${unit}`), h("span", {}, String(low))),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" }, svg("path", { d })),
    h("div.dates", {}, h("span", {}, DAY.format(first)), h("span", {}, DAY.format(last))));
}
