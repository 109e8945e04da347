"""The first screen, and lists of events."""

from dataclasses import replace

from edge.station import event_search, events, fleet, gaps, species
from edge.station.clock import HOUR_MS, now_ms
from edge.station.context import Station
from edge.station.event_search import ListName, Search
from edge.station.forwarding import rules
from edge.station.forwarding.notices import backlog
from edge.station.web import forms
from edge.station.web.handlers.answers import RECENT_EVENTS, Json, with_visits

MOST_SELECTED = 5000

_NEW_EVENTS = 20


def overview(station: Station, form: forms.Overview) -> Json:
    """Everything on the first screen, in one round trip."""
    now = now_ms()
    with station.database.reading() as db:

        def latest(name: ListName, limit: int, since_ms: int | None = None) -> list[events.Event]:
            return events.by_ids(db, event_search.ids(db, Search(name, since_ms=since_ms), limit), now)

        arrival = event_search.last_arrival(db)
        after = arrival if form.after is None else form.after
        return {
            "now_ms": now,
            "station": station.database.id,
            "simulated": station.simulated,
            "problem": station.problem,
            "faults": station.faults(),
            "arrival": arrival,
            "settled": event_search.settled_arrival(db),
            "new": events.by_ids(db, event_search.arrived_after(db, after, _NEW_EVENTS), now),
            "new_count": event_search.count(db, "unchecked", after),
            "to_check": event_search.count(db, "unchecked"),
            "possible_count": event_search.count(db, "possible"),
            "unchecked": latest("unchecked", form.unchecked),
            "possible": latest("possible", form.possible),
            "checked": latest("checked", form.checked),
            "other": latest("other", form.other),
            "tests": latest("test", 3, now - HOUR_MS),
            "nodes": with_visits(db, fleet.nodes(db, now)),
            "lost": gaps.lost_by_node(db),
            "forwarding": [backlog(db, target) for target in station.targets],
            "rules": rules.active(db, now),
        }


def page(station: Station, form: forms.EventFilter) -> Json:
    with station.database.reading() as db:
        found = event_search.find(db, form.search, form.limit + 1)
        total = len(event_search.find(db, replace(form.search, before=None), MOST_SELECTED))
        return {
            "events": events.by_ids(db, [event for _, event in found[: form.limit]], now_ms()),
            "older": "{}_{}".format(*found[-2]) if len(found) > form.limit else None,
            "total": total,
            "capped": total == MOST_SELECTED,
            "arrival": event_search.last_arrival(db),
        }


def selection(station: Station, form: forms.EventFilter) -> Json:
    with station.database.reading() as db:
        chosen = event_search.ids(db, form.search, MOST_SELECTED)
        return {"events": [dict(row) for row in event_search.as_seen(db, chosen)]}


def activity(station: Station, form: forms.Activity) -> Json:
    with station.database.reading() as db:
        return species.activity(db, form.days, form.zone, now_ms())


def sightings(station: Station, form: forms.OfLabel) -> Json:
    with station.database.reading() as db:
        return {"events": events.by_ids(db, event_search.of_label(db, form.label, RECENT_EVENTS), now_ms())}
