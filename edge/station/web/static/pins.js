// The nodes' marks on the map, and the grid under them.

import { svg } from "./dom.js";
import { linkTo } from "./route.js";
import { CONDITIONS, toneOfNode } from "./words.js";

const MOST_LABELS = 60;
// Each state has a shape as well as a colour, for sunlight and for colour-blind eyes.
const SHAPES = {
  good: "M-7 0a7 7 0 1014 0a7 7 0 10-14 0",
  idle: "M-5 0a5 5 0 1010 0a5 5 0 10-10 0",
  low: "M0-9L9 7H-9z",
  bad: "M-7-7H7V7H-7z",
  silent: "M0-8L8 0 0 8-8 0z",
};

const shape = (tone) => svg("path", { class: "marker", "data-tone": tone, d: SHAPES[tone] });

export const marker = (tone) => svg("svg", { class: "icon", viewBox: "-11 -11 22 22", "aria-hidden": "true" }, shape(tone));

/** Squares with a corner at `origin`, over the view and as much again on each side. */
export function grid(width, height, side, origin) {
  const first = (offset, size) => offset - Math.ceil((offset + size) / side) * side;
  let lines = "";
  for (let x = first(origin.x, width); x < 2 * width; x += side) lines += `M${x} ${-height}V${2 * height}`;
  for (let y = first(origin.y, height); y < 2 * height; y += side) lines += `M${-width} ${y}H${2 * width}`;
  return svg("path", { class: "grid", d: lines });
}

/** `points` are nodes with x, y, alarmed and selected. */
export function pins(points, width) {
  const urgency = (point) => 4 * point.selected + 2 * point.alarmed + (toneOfNode(point) !== "good");
  const crowded = points.length > MOST_LABELS;
  const taken = [];
  const marked = crowded ? points.filter(urgency) : points;
  // Labels go to the nodes that matter most, and never over each other or under a marker.
  function label(point) {
    if (taken.length >= MOST_LABELS) return null;
    const text = point.id.length > 20 ? `${point.id.slice(0, 19)}…` : point.id;
    const half = 3.6 * text.length + 2;
    const x = Math.max(half, Math.min(point.x, width - half));
    const y = point.y + (point.alarmed || point.selected ? 26 : 18);
    const covers = (other, reach) => Math.abs(other.x - x) < reach + half && Math.abs(other.y - y) < 13;
    const blocked = taken.some((box) => covers(box, box.half)) || marked.some((other) => covers(other, 4));
    if (blocked && !point.selected) return null;
    taken.push({ x, y, half });
    return svg("text", { x: x - point.x, y: y - point.y + 4 }, text);
  }
  // In a crowd, a node that is well is one bare dot, since a thousand full marks take long to draw.
  const dot = ({ id, x, y }) => svg("a", { href: linkTo("nodes", id), class: "pin", tabindex: -1 }, svg("circle", { cx: x, cy: y, r: 3, class: "dot" }));
  return points.sort((a, b) => urgency(b) - urgency(a)).map((point) => crowded && !urgency(point) ? dot(point) :
    svg("a", { href: linkTo("nodes", point.id), class: point.selected ? "pin selected" : "pin", tabindex: -1, transform: `translate(${point.x} ${point.y})` },
      svg("title", {}, `${point.id}: ${CONDITIONS[point.condition].word}`),
      svg("g", { transform: crowded && "scale(.75)" },
        svg("circle", { r: 16, class: point.alarmed ? "halo" : "reach" }), shape(toneOfNode(point))),
      label(point))).reverse();
}

/** Cross-hairs, which stay visible when the error circle is smaller than a pixel. */
export const shotPin = ({ x, y, event }) =>
  svg("a", { href: linkTo("incidents", event), class: "pin shot", transform: `translate(${x} ${y})`, "aria-label": "A located shot" },
    svg("circle", { r: 18, class: "reach" }),
    ["under", "over"].map((layer) => svg("path", { class: layer, d: "M0-15v10M0 5v10M-15 0h10M5 0h10M-9 0a9 9 0 1018 0a9 9 0 10-18 0" })));
