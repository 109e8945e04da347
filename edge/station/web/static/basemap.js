// Leaflet, and the user's tiles and boundary. Loaded when a map is first shown; nothing comes from the internet.

import { get } from "./api.js";

export const MAX_ZOOM = 20;

// Leaflet sets innerHTML to plain text and to one probe. All other markup stays forbidden.
globalThis.trustedTypes?.createPolicy("default", { createHTML: (text) => (text === "<svg/>" || !text.includes("<") ? text : null) });

const TILE = "api/tile?z={z}&x={x}&y={y}";
let description;
let failures = 0;

/** A browser never fetches a module again once that has failed, so a retry takes another address. */
async function load(file) {
  try {
    return await import(`./vendor/${file}${failures ? `?${failures}` : ""}`);
  } catch (error) {
    failures += 1;
    throw error;
  }
}

export async function leaflet() {
  if (!globalThis.L) await load("leaflet-1.9.4.js");
  return globalThis.L;
}

/** Resolves to { tiles, boundary }, as /api/map gives them. */
export async function describeBasemap() {
  return (description ??= await get("map"));
}

export async function tileLayer(L, { vector, min_zoom, max_zoom }) {
  // Far below its least zoom, one view would ask for thousands of tiles.
  if (!vector) return L.tileLayer(TILE, { minZoom: Math.max(0, min_zoom - 2), minNativeZoom: min_zoom, maxNativeZoom: max_zoom, maxZoom: MAX_ZOOM });
  const { default: protomaps } = await load("protomaps-leaflet-5.1.0.js");
  return protomaps.leafletLayer({ url: TILE, maxDataZoom: max_zoom, maxZoom: MAX_ZOOM, ...vectorStyle(protomaps) });
}

/** For the layers of the Protomaps, OpenMapTiles and Shortbread schemas. */
function vectorStyle({ PolygonSymbolizer, LineSymbolizer, CenteredTextSymbolizer, LineLabelSymbolizer, GeomType }) {
  const kindOf = ({ props }) => props.kind ?? props["pmap:kind"] ?? props.class;
  const rules = (layers, type, symbolizer, wanted = () => true) =>
    layers.split(" ").map((dataLayer) => ({ dataLayer, symbolizer, filter: (_zoom, feature) => feature.geomType === type && wanted(kindOf(feature)) }));
  const fill = (layers, colour, wanted) => rules(layers, GeomType.Polygon, new PolygonSymbolizer({ fill: colour }), wanted);
  const line = (layers, style, wanted) => rules(layers, GeomType.Line, new LineSymbolizer(style), wanted);
  const isPath = (kind) => ["path", "track", "footway", "bridleway"].includes(kind);
  const text = { fill: "#33403a", stroke: "#fff", width: 2, font: "12px sans-serif" };
  return {
    backgroundColor: "#f1f0e6",
    paintRules: [
      ...fill("landcover landuse natural land", "#d3e4c3", (kind) => ["wood", "forest", "scrub"].includes(kind)),
      ...fill("landcover landuse natural land", "#d5e6e2", (kind) => ["wetland", "marsh", "swamp", "bog"].includes(kind)),
      ...fill("water water_polygons ocean", "#a9cdea"),
      ...line("contour contours", { color: "#c9b596", width: 0.6 }),
      ...line("water waterway water_lines physical_line", { color: "#6aa7d8", width: 1.5 }),
      ...fill("buildings building", "#cfc8bb"),
      ...line("roads transportation streets", { color: "#8a6d46", width: 1.2, dash: [4, 3], dashColor: "#8a6d46", dashWidth: 1.2 }, isPath),
      ...line("roads transportation streets", { color: "#a8926f", width: 2.2 }, (kind) => !isPath(kind)),
    ],
    labelRules: [
      ...rules("places place place_labels mountain_peak", GeomType.Point, new CenteredTextSymbolizer(text)),
      ...rules("roads transportation_name street_labels water waterway", GeomType.Line, new LineLabelSymbolizer(text)),
    ],
  };
}
