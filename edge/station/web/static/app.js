// Chooses the view from the address, and keeps it fresh.
//
// A view is a function that returns { element, query?, show(overview, item) }, where `item` is what the
// address names after the view: #/nodes/ridge-07.

import { Refusal, get, post, reason, refresh } from "./api.js";
import { h, icon, linkTo, redraw } from "./dom.js";
import { incidentsView } from "./incidents.js";
import { nodesView } from "./nodes.js";
import { recordsView } from "./records.js";
import { speciesView } from "./species.js";
import { CONDITIONS, capital, count, moment, number, setClock } from "./words.js";

const REFRESH_MS = 2500;
const HIDDEN_REFRESH_MS = 20_000;
const VIEWS = {
  incidents: { title: "Incidents", icon: "bell", make: incidentsView },
  nodes: { title: "Nodes", icon: "pin", make: nodesView },
  species: { title: "Species", icon: "species", make: speciesView },
  records: { title: "Records", icon: "download", make: recordsView },
};

const main = document.querySelector("main");
let route, view, overview, timer;
let round = 0;
let listScroll = 0;

function navigate() {
  const [, name, item] = location.hash.split("/");
  const next = { name: Object.hasOwn(VIEWS, name) ? name : "incidents", item: item ? decodeURIComponent(item) : null };
  const sameView = next.name === route?.name;
  if (sameView && route.item === null) listScroll = scrollY;
  if (!sameView) view = VIEWS[next.name].make();
  route = next;
  main.classList.toggle("with-item", route.item !== null);
  if (!sameView) main.replaceChildren(view.element);
  // On a phone an item covers its list, and going back must find the list where it was.
  if (!sameView || matchMedia("(max-width: 899px)").matches) scrollTo(0, sameView && !route.item ? listScroll : 0);
  if (overview) view.show(overview, route.item).catch(() => {}); // at once; update() reports any failure
  update();
}

async function update() {
  clearTimeout(timer);
  const mine = ++round;
  try {
    const latest = await get("overview", view.query);
    if (mine !== round) return;
    overview = latest;
    setClock(overview.now_ms);
    drawFrame();
    await view.show(overview, route.item);
  } catch (error) {
    if (mine !== round) return;
    if (error instanceof Refusal && error.status === 401) return askForPassword();
    const since = overview ? ` What you see is from ${moment(overview.now_ms)}.` : "";
    warn([reason(error) + since]);
  }
  if (mine === round) timer = setTimeout(update, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

function drawFrame() {
  const unwell = overview.nodes.filter((node) => ["bad", "silent"].includes(CONDITIONS[node.condition].tone));
  const badges = { incidents: overview.to_check, nodes: unwell.length };
  const nav = document.querySelector("nav");
  redraw(nav, [badges, route.name], () =>
    Object.entries(VIEWS).map(([name, each]) =>
      h("a", { href: linkTo(name), "aria-current": name === route.name && "page", "data-key": name },
        icon(each.icon), each.title,
        badges[name] > 0 && h(`span.badge.${name}`, {}, badges[name] > 99 ? "99+" : number(badges[name])))));
  document.title = `${overview.to_check ? `(${number(overview.to_check)}) ` : ""}Forest station`;
  document.getElementById("simulated").hidden = !overview.simulated;
  warn([
    overview.problem && `No alerts are coming in. ${capital(overview.problem)}.`,
    ...overview.forwarding.map((each) => each.error && `${count(each.waiting, "notice")} not yet sent to ${each.target}: ${each.error}.`),
  ].filter(Boolean));
}

function warn(texts) {
  redraw(document.getElementById("warnings"), texts, () => texts.map((text) => h("p", {}, text)));
}

function askForPassword() {
  const password = h("input", { type: "password", id: "password", autocomplete: "current-password", required: true });
  const complaint = h("p.complaint", { role: "alert" });
  async function signIn(event) {
    event.preventDefault();
    try {
      await post("login", { password: password.value });
      location.reload();
    } catch (error) {
      complaint.textContent = reason(error);
    }
  }
  if (document.getElementById("password")) return;
  main.replaceChildren(
    h("form.card.login", { onsubmit: signIn },
      h("h1", {}, "Sign in"), h("label", { for: "password" }, "The station's password"), password,
      h("button.primary", {}, "Sign in"), complaint));
  password.focus();
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("refresh", update);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();
