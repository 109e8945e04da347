// The nodes by their coordinates, north up. There are no map tiles: a station may have no internet.

import { h, linkTo, redraw, svg } from "./dom.js";
import { CONDITIONS, count, isThreat, nodesOf } from "./words.js";

const KM_PER_DEGREE = 111.2;
const MARGIN_PX = 48;
const LEAST_SPAN_KM = 0.5;
const MOST_LABELS = 60;
// Each state has a shape as well as a colour, for sunlight and for colour-blind eyes.
const SHAPES = {
  good: "M-7 0a7 7 0 1014 0a7 7 0 10-14 0",
  idle: "M-5 0a5 5 0 1010 0a5 5 0 10-10 0",
  low: "M0-9L9 7H-9z",
  bad: "M-7-7H7V7H-7z",
  silent: "M0-8L8 0 0 8-8 0z",
};
const LEGEND = { good: "Listening", low: "Low battery", bad: "Deaf", silent: "Overdue or off" };

const shape = (tone) => svg("path", { class: "marker", "data-tone": tone, d: SHAPES[tone] });

export const marker = (tone) => svg("svg", { class: "icon", viewBox: "-11 -11 22 22", "aria-hidden": "true" }, shape(tone));

export function makePlan() {
  const canvas = svg("svg", { class: "canvas", role: "group", "aria-label": "Plan of the nodes" });
  const note = h("span");
  const view = { zoom: 1, east: 0, north: 0 };
  let scene = { points: [] };
  let pxPerKm, drag;

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !scene.points.length) return;
    redraw(canvas, [scene, view, width, height], () => {
      const reach = (axis) => Math.max(LEAST_SPAN_KM, ...scene.points.map((point) => 2 * Math.abs(point[axis])));
      pxPerKm = view.zoom * Math.min((width - 2 * MARGIN_PX) / reach("east"), (height - 2 * MARGIN_PX) / reach("north"));
      const visible = scene.points
        .map((point) => ({ ...point, x: width / 2 + (point.east - view.east) * pxPerKm, y: height / 2 - 10 - (point.north - view.north) * pxPerKm }))
        .filter(({ x, y }) => x > 0 && x < width && y > 0 && y < height);
      return [grid(width, height, pxPerKm), pins(visible, width)];
    });
  }

  function zoom(factor) {
    view.zoom = Math.max(1, Math.min(view.zoom * factor, 2 ** 16));
    const focus = factor > 1 && view.zoom === factor && scene.points.find((point) => point.selected);
    if (focus || view.zoom === 1) Object.assign(view, { east: focus?.east ?? 0, north: focus?.north ?? 0 });
    // Until it is zoomed in, a finger on the plan scrolls the page.
    canvas.classList.toggle("zoomed", view.zoom > 1);
    draw();
  }

  canvas.addEventListener("pointerdown", (event) => (drag = { x: event.clientX, y: event.clientY, ...view }));
  canvas.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons || view.zoom === 1) return;
    const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
    if (Math.hypot(right, down) < 5) return;
    canvas.setPointerCapture(event.pointerId);
    Object.assign(view, { east: drag.east - right / pxPerKm, north: drag.north + down / pxPerKm });
    draw();
  });
  new ResizeObserver(draw).observe(canvas);

  const element = h("figure.card.plan", { hidden: true },
    canvas,
    h("figcaption", {},
      Object.entries(LEGEND).map(([tone, text]) => h("span", {}, marker(tone), text)),
      h("span", {}, h("i.halo"), "Heard a threat"),
      note),
    h("div.zoom", {},
      h("button", { onclick: () => zoom(0.5), "aria-label": "Zoom out" }, "−"),
      h("button", { onclick: () => zoom(2), "aria-label": "Zoom in" }, "+")));

  return {
    element,
    /** The nodes that heard `events` get a ring. */
    show(nodes, events, selected) {
      const placed = nodes.filter((node) => node.latitude != null);
      const alarmed = new Set(events.filter((event) => isThreat(event) && event.verdict !== "false").flatMap(nodesOf));
      const chosen = selected ?? (events.length === 1 && events[0].incidents[0].node);
      scene = {
        points: project(placed).map((point) => ({ ...point, alarmed: alarmed.has(point.id), selected: point.id === chosen })),
      };
      element.hidden = !nodes.length;
      element.classList.toggle("empty", !placed.length);
      note.textContent = placed.length < nodes.length
        ? `Not on the plan: ${count(nodes.length - placed.length, "node")} without node.latitude and node.longitude.` : "";
      draw();
    },
  };
}

/** Kilometres east and north of the middle. Longitudes count from the first node's, for fleets astride 180°. */
function project(nodes) {
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2;
  const longitudes = nodes.map((node) => ((node.longitude - nodes[0].longitude + 540) % 360) - 180);
  const [longitude, latitude] = [middle(longitudes), middle(nodes.map((node) => node.latitude))];
  return nodes.map((node, index) => ({
    id: node.id,
    condition: node.condition,
    east: (longitudes[index] - longitude) * KM_PER_DEGREE * Math.cos((latitude * Math.PI) / 180),
    north: (node.latitude - latitude) * KM_PER_DEGREE,
  }));
}

/** Squares of a round size, one of them measured by the scale bar. */
function grid(width, height, pxPerKm) {
  const decade = 10 ** Math.floor(Math.log10(110 / pxPerKm));
  const km = decade * [5, 2, 1].find((step) => step * decade * pxPerKm <= 110.01);
  const side = km * pxPerKm;
  let lines = "";
  for (let x = 14; x < width; x += side) lines += `M${x} 0V${height}`;
  for (let y = height - 14; y > 0; y -= side) lines += `M0 ${y}H${width}`;
  return [
    svg("path", { class: "grid", d: lines }),
    svg("path", { class: "rule", d: `M14 ${height - 19}v5h${side}v-5M${width - 20} ${height - 14}v-18m-4 6l4-6 4 6` }),
    svg("text", { x: 14 + side / 2, y: height - 20 }, km < 1 ? `${Math.round(km * 1000)} m` : `${km} km`),
    svg("text", { x: width - 33, y: height - 16 }, "N"),
  ];
}

function pins(points, width) {
  const urgency = (point) => 4 * point.selected + 2 * point.alarmed + (point.condition !== "listening");
  const crowded = points.length > MOST_LABELS;
  const taken = [];
  const marked = crowded ? points.filter(urgency) : points;
  // Labels go to the nodes that matter most, and never over each other or under a marker.
  function label(point) {
    if ((crowded && !urgency(point)) || taken.length >= MOST_LABELS) return null;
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
  return points.sort((a, b) => urgency(b) - urgency(a)).map((point) => {
    const { word, tone } = CONDITIONS[point.condition];
    return svg("a", { href: linkTo("nodes", point.id), class: point.selected ? "pin selected" : "pin", tabindex: -1 },
      svg("g", { transform: `translate(${point.x} ${point.y})` },
        svg("title", {}, `${point.id}: ${word}`),
        svg("g", { transform: crowded && (urgency(point) ? "scale(.75)" : "scale(.45)") },
          svg("circle", { r: 16, class: point.alarmed ? "halo" : "reach" }), shape(tone)),
        label(point)));
  }).reverse();
}
