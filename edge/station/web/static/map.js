// The map, north up: nodes, threats, where shots came from, and the boundary.

import { toast } from "./api.js";
import { MAX_ZOOM, describeBasemap, leaflet, tileLayer } from "./basemap.js";
import { h, icon, redraw, svg } from "./dom.js";
import { grid, marker, pins, shotPin } from "./pins.js";
import { linkTo } from "./route.js";
import { count, isThreat, nodesOf } from "./words.js";

const KM_PER_DEGREE = 111.2;
const LEAST_SPAN_M = 500;
const SCALE_PX = 100;
const LEGEND = { good: "Listening", low: "Needs a visit", bad: "Deaf", silent: "Out of touch" };

/** `roomy`: the map is the whole view, so a finger or the wheel moves it and not the page. */
export function makeMap(roomy = false) {
  const [canvas, notes, credit] = [h("div.canvas", { role: "group", "aria-label": "Map" }), h("span.notes"), h("span")];
  const [ground, marks] = [0, 1].map(() => svg("svg", { class: "marks leaflet-zoom-hide" }));
  let L, map, shapes, scene, basemap, starting, fitted, shaped, walker;
  let moved = false;

  async function start() {
    L = await leaflet();
    map ??= createMap();
    draw();
    const described = await describeBasemap();
    if (described.tiles) (await tileLayer(L, described.tiles)).addTo(map);
    basemap = described;
    credit.textContent = basemap.tiles?.attribution ?? "";
    draw();
  }

  function createMap() {
    const options = { zoomControl: false, attributionControl: false, trackResize: false, zoomSnap: 0.25, minZoom: 1, maxZoom: MAX_ZOOM };
    // Until it is tapped or zoomed, a finger on a small map scrolls the page.
    const made = L.map(canvas, { ...options, scrollWheelZoom: roomy, dragging: roomy || !matchMedia("(pointer: coarse)").matches });
    L.control.scale({ imperial: false, maxWidth: SCALE_PX }).addTo(made);
    made.createPane("ground").style.zIndex = 150; // under the tiles, so the grid shows wherever they do not
    made.getPane("ground").append(ground);
    made.getPane("markerPane").append(marks);
    shapes = L.layerGroup().addTo(made);
    made.on("moveend", drawMarks);
    made.on("dragstart click dblclick", takeOver);
    made.on("locationfound", showWalker);
    made.on("locationerror", () => toast("This device does not give its position."));
    canvas.addEventListener("wheel", () => roomy && takeOver(), { passive: true });
    canvas.addEventListener("touchstart", (event) => event.touches.length > 1 && takeOver(), { passive: true });
    marks.addEventListener("click", (event) => made.dragging.moved() && event.preventDefault());
    return made;
  }

  function takeOver() {
    moved = true;
    map.dragging.enable();
  }

  /** Longitudes count from the fleet's, for one astride 180°. */
  const at = ({ latitude, longitude }) => L.latLng(latitude, scene.middle.longitude + eastOf(scene.middle, longitude));
  const line = (pairs) => pairs.map(([latitude, longitude]) => at({ latitude, longitude }));

  function fit() {
    const bounds = L.latLngBounds([]);
    for (const each of scene.focus) bounds.extend(at(each).toBounds(Math.max(2 * (each.radius_m ?? 0), LEAST_SPAN_M)));
    map.fitBounds(bounds, { padding: [24, 24], animate: false });
  }

  function draw() {
    if (!canvas.clientWidth || !scene?.focus.length) return;
    // A failure is tried again at the next refresh.
    starting ??= start().catch(() => (starting = null));
    if (!map) return;
    map.invalidateSize({ animate: false });
    const view = JSON.stringify([scene.focus.map((each) => [each.latitude, each.longitude]), canvas.clientWidth, canvas.clientHeight]);
    if (view !== fitted && !moved) fit();
    fitted = view;
    drawShapes();
    drawMarks();
  }

  function drawShapes() {
    const key = JSON.stringify([scene.locations, scene.middle, Boolean(basemap)]);
    if (key === shaped) return;
    shaped = key;
    const add = (layer) => layer.addTo(shapes);
    shapes.clearLayers();
    if (basemap?.boundary.length) add(L.polyline(basemap.boundary.map(line), { className: "boundary", interactive: false }));
    for (const location of scene.locations) {
      for (const circle of location.shape === "ambiguous" ? location.candidates : [location, ...location.candidates]) {
        add(L.circle(at(circle), { radius: circle.radius_m, className: `error ${location.shape}`, interactive: false }));
      }
      if (location.line.length) add(L.polyline(line(location.line), { className: "bearing", interactive: false }));
    }
  }

  function drawMarks() {
    if (!scene.middle) return;
    const { x: width, y: height } = map.getSize();
    const corner = map.containerPointToLayerPoint([0, 0]);
    const view = [map.getCenter(), map.getZoom(), corner, width, height];
    const visible = (items) => items.map((item) => ({ ...item, ...map.latLngToContainerPoint(at(item)) }))
      .filter(({ x, y }) => x > -20 && x < width + 20 && y > -20 && y < height + 20);
    for (const element of [ground, marks]) L.DomUtil.setPosition(element, corner);
    redraw(ground, view, () => {
      // Squares as long as Leaflet's scale bar.
      const reach = map.distance(map.containerPointToLatLng([0, height / 2]), map.containerPointToLatLng([SCALE_PX, height / 2]));
      const decade = 10 ** Math.floor(Math.log10(reach));
      const side = decade * [5, 3, 2, 1].find((step) => step * decade <= reach);
      return side > 0 && grid(width, height, (SCALE_PX * side) / reach, map.latLngToContainerPoint(at(scene.middle)));
    });
    redraw(marks, [view, scene.points, scene.locations], () =>
      [pins(visible(scene.points), width), visible(scene.locations.filter((each) => each.shape === "point")).map(shotPin)]);
  }

  function showWalker({ latlng, accuracy }) {
    if (!walker) {
      takeOver();
      map.fitBounds(map.getBounds().extend(latlng), { padding: [24, 24] });
    }
    walker?.remove();
    walker = L.layerGroup([
      L.circle(latlng, { radius: accuracy, className: "walker-error", interactive: false }),
      L.circleMarker(latlng, { radius: 7, className: "walker", interactive: false }),
    ]).addTo(map);
  }

  const control = (label, content, action) => h("button", { "aria-label": label, title: label, onclick: () => map && action() }, content);
  const element = h(roomy ? "figure.card.map.roomy" : "figure.card.map", { hidden: true },
    canvas,
    h("div.zoom", {},
      control("Zoom in", "+", () => (takeOver(), map.zoomIn())),
      control("Zoom out", "−", () => (takeOver(), map.zoomOut())),
      control("Fit the view", icon("fit"), () => ((moved = false), fit())),
      isSecureContext && control("Show where I am", icon("here"), () => map.stopLocate().locate({ watch: true, enableHighAccuracy: true, timeout: 60_000 }))),
    h("figcaption", {},
      Object.entries(LEGEND).map(([tone, text]) => h("span", {}, marker(tone), text)),
      h("span", {}, h("i.halo"), "Heard a threat"), credit, notes));
  new ResizeObserver(draw).observe(canvas);

  return {
    element,
    /** The nodes that heard `events` get a ring. The view is of the `event` or the `node` named, or else of the fleet. */
    show(nodes, events, { event, node } = {}) {
      const subject = JSON.stringify([event?.id, node]);
      if (subject !== scene?.subject) [moved, fitted] = [false, null];
      scene = { subject, ...arrange(nodes, events, event, node) };
      element.hidden = !nodes.length && !scene.focus.length;
      element.classList.toggle("empty", !scene.focus.length);
      const unplaced = nodes.filter((each) => each.latitude == null).length;
      redraw(notes, [unplaced, scene.far.map((each) => each.id)], () => [
        unplaced > 0 && h("p", {}, `Not on the map: ${count(unplaced, "node")} without node.latitude and node.longitude.`),
        scene.far.length > 0 && h("p", {}, "Far from the others, perhaps mistyped:",
          scene.far.slice(0, 10).map((each) => [" ", h("a", { href: linkTo("nodes", each.id) }, each.id)]),
          scene.far.length > 10 && ` and ${count(scene.far.length - 10, "other")}`),
      ]);
      draw();
    },
  };
}

const eastOf = (from, longitude) => ((longitude - from.longitude + 540) % 360) - 180;

const median = (values) => values.sort((a, b) => a - b)[(values.length - 1) >> 1];

const apartKm = (here, there) =>
  KM_PER_DEGREE * Math.hypot(there.latitude - here.latitude, eastOf(here, there.longitude) * Math.cos((here.latitude * Math.PI) / 180));

function arrange(nodes, events, event, node) {
  const threats = events.filter((each) => each === event || (isThreat(each) && each.verdict !== "false"));
  const alarmed = new Set(threats.filter(isThreat).flatMap(nodesOf));
  // An event shows its nodes where they were then.
  const then = new Map((event?.incidents ?? []).filter((each) => each.latitude != null).map((each) => [each.node, each]));
  const known = new Map(nodes.map((each) => [each.id, each]));
  const points = [...new Set([...known.keys(), ...then.keys()])].map((id) => {
    const { condition = "unknown", visits = [] } = known.get(id) ?? {};
    const { latitude, longitude } = then.get(id) ?? known.get(id);
    return { id, condition, visits, latitude, longitude, alarmed: alarmed.has(id), selected: id === (node ?? event?.incidents[0].node) };
  }).filter((point) => point.latitude != null);
  // Among many events, wide areas would hide the map.
  const locations = threats.flatMap((each) => each.locations.map((location) => ({ ...location, event: each.id })))
    .filter((location) => event || location.shape !== "area");

  const centre = middleOf(points);
  const usualKm = centre && Math.max(10, 8 * median(points.map((point) => apartKm(centre, point))));
  const far = points.filter((point) => apartKm(centre, point) > usualKm);
  let focus = points.filter((point) => !far.includes(point));
  if (then.size) focus = [...then.values(), ...locations];
  else if (far.some((point) => point.selected)) focus = far.filter((point) => point.selected);
  return { points, locations, far, focus, middle: centre && { latitude: centre.latitude, longitude: centre.longitude } };
}

/** The node nearest to most others, judged on a sample, which no mistyped one can be. */
function middleOf(points) {
  const sample = points.filter((_, index) => index % Math.ceil(points.length / 30) === 0);
  const spreads = sample.map((point) => sample.reduce((sum, other) => sum + Math.sqrt(apartKm(point, other)), 0));
  return sample[spreads.indexOf(Math.min(...spreads))];
}
