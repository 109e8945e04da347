// Chooses the view from the address, and keeps it fresh.
//
// A view is a function that returns { element, show(overview, item, query) }; see route.js.

import { Refusal, get, reason, refresh } from "./api.js";
import { h, icon, redraw, settle } from "./dom.js";
import { incidentsView } from "./incidents.js";
import { mapView } from "./map-view.js";
import { newThreatsQuery, showNewThreats } from "./new-threats.js";
import { nodesView } from "./nodes.js";
import { recordsView } from "./records.js";
import { linkTo, parseRoute } from "./route.js";
import { showSilences } from "./rules.js";
import { askForPassword, isSignedOut } from "./session.js";
import { speciesView } from "./species.js";
import { count, moment, number, sentence, setClock } from "./words.js";

const REFRESH_MS = 2500;
const HIDDEN_REFRESH_MS = 20_000;
const VIEWS = {
  incidents: { title: "Incidents", icon: "bell", make: incidentsView },
  map: { title: "Map", icon: "map", make: mapView },
  nodes: { title: "Nodes", icon: "pin", make: nodesView },
  species: { title: "Species", icon: "species", make: speciesView },
  records: { title: "Records", icon: "download", make: recordsView },
};
const NOWHERE = {
  element: h("div.card.padded.narrow", {},
    h("h1", {}, "There is no such page"),
    h("p", {}, "The address is incomplete or mistyped. ", h("a", { href: linkTo("incidents") }, "Go to the incidents"), ".")),
  async show() {},
};

const main = document.querySelector("main");
const scrolls = new Map();
let route, view, overview, timer;
let round = 0;

const addressOf = ({ name, item, query }) => linkTo(name, item, query);
const listOf = (each) => addressOf({ ...each, item: null });

async function navigate() {
  if (isSignedOut()) return;
  const left = route;
  const parsed = parseRoute(location.hash);
  const known = parsed && Object.hasOwn(VIEWS, parsed.name);
  const mine = (route = known ? parsed : { name: "", item: null, query: {} });
  if (left) scrolls.set(addressOf(left), scrollY);
  const sameList = left && listOf(left) === listOf(route);
  const returning = history.state?.visited || (sameList && !route.item);
  history.replaceState({ visited: true }, "");

  view = known ? (VIEWS[route.name].view ??= VIEWS[route.name].make()) : NOWHERE;
  main.classList.toggle("with-item", route.item !== null);
  if (main.firstChild !== view.element) main.replaceChildren(view.element);
  // On a phone an item covers its list, and going back must find the list where it was.
  const covered = matchMedia("(max-width: 899px)").matches;
  const top = sameList && !covered ? scrollY : (returning && scrolls.get(addressOf(route))) || 0;
  if (covered && route.item) settle();
  scrollTo(0, top);
  const shown = overview && view.show(overview, route.item, route.query).catch(() => {}); // update() reports a failure
  update();
  await shown;
  if (top && mine === route) scrollTo(0, top);
}

async function update() {
  clearTimeout(timer);
  if (isSignedOut()) return;
  const mine = ++round;
  try {
    const latest = await get("overview", newThreatsQuery());
    if (mine !== round || isSignedOut()) return;
    overview = latest;
    setClock(overview.now_ms);
    drawFrame();
    await view.show(overview, route.item, route.query);
  } catch (error) {
    if (mine !== round || isSignedOut()) return;
    if (error instanceof Refusal && error.status === 401) return askForPassword();
    const since = overview ? ` What you see is from ${moment(overview.now_ms)}.` : "";
    warn([reason(error) + since]);
  }
  if (mine === round) timer = setTimeout(update, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

function drawFrame() {
  const badges = { incidents: overview.to_check, nodes: overview.nodes.filter((node) => node.visits.length || ["offline", "refused"].includes(node.condition)).length };
  redraw(document.querySelector("nav"), [badges, route.name], () =>
    Object.entries(VIEWS).map(([name, each]) =>
      h("a", { href: linkTo(name), "aria-current": name === route.name && "page", "data-key": name },
        icon(each.icon), each.title,
        badges[name] > 0 && h(`span.badge.${name}`, {}, badges[name] > 99 ? "99+" : number(badges[name])))));
  const fresh = showNewThreats(overview, route.name === "incidents" && route.item);
  document.title = `${fresh ? "New threat! " : ""}${overview.to_check ? `(${number(overview.to_check)}) ` : ""}Forest station`;
  document.getElementById("simulated").hidden = !overview.simulated;
  showSilences(overview.rules);
  warn([
    overview.problem && `No alerts are coming in. ${sentence(overview.problem)}`,
    ...overview.faults.filter((fault) => fault !== overview.problem).map(sentence),
    ...overview.forwarding.map((each) => each.error && `${count(each.waiting, "notice")} not yet sent to ${each.target}. ${sentence(each.error)}`),
  ].filter(Boolean));
}

function warn(texts) {
  redraw(document.getElementById("warnings"), texts, () => texts.map((text) => h("p", {}, text)));
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("refresh", update);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();
