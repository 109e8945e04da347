"""Events as a ranger sees them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Connection, Row
from typing import Literal

from edge.detectors.kinds import Kind
from edge.pipeline.rules import default_rule
from edge.station import actions
from edge.station.clock import MINUTE_MS
from edge.station.location import store
from edge.station.location.shapes import Location

Category = Literal["unchecked", "possible", "checked", "other", "test"]
"""Sure threats without a verdict, possible ones without, threats with one, everything else, and tests."""

Verdict = Literal["real", "false"]

VERSION = """
events.arrival + (
    SELECT count(DISTINCT members.id) + count(alert) FROM incidents AS members
    LEFT JOIN incident_clips ON incident = members.id WHERE members.event = events.id
)
"""
"""SQL for a number that grows whenever an event gains a sound, a hearer or a clip."""

_EVENTS = f"""
WITH chosen AS MATERIALIZED (
    SELECT key AS rank, events.*, {VERSION} AS version
    FROM json_each(?) CROSS JOIN events ON events.id = value
)
SELECT incidents.*, common_name, verdict, category, version, arrival, arrived_ms, promoted, withheld,
    chosen.last_ms AS event_ms, chosen.possible AS event_possible
FROM chosen CROSS JOIN incidents ON incidents.event = chosen.id
LEFT JOIN common_names ON common_names.label = chosen.label
ORDER BY rank, NOT synced, began_ms, incidents.id
"""


@dataclass(frozen=True)
class Incident:
    id: int
    node: str
    name: str
    """The id that its node gave it."""
    began_ms: int
    last_ms: int
    synced: bool
    """Otherwise its times go by when its alerts arrived."""
    possible: bool
    confidence: float
    """Its peak."""
    count: int
    latitude: float | None
    longitude: float | None


@dataclass(frozen=True)
class Event:
    id: int
    kind: Kind
    label: str
    common_name: str | None
    test: bool
    category: Category
    verdict: Verdict | None
    possible: bool
    promoted: str | None
    withheld: str | None
    """Why it had no notice of its own."""
    version: int
    arrival: int
    arrived_ms: int
    began_ms: int
    last_ms: int
    progress: Literal["live", "ended", "unfinished"]
    """`unfinished`: no end has come, and it has been too long for it to be going on still."""
    confidence: float
    incidents: tuple[Incident, ...]
    """In order of hearing."""
    locations: tuple[Location, ...]
    response: actions.Attendance


def by_ids(db: Connection, ids: Sequence[int], now_ms: int) -> list[Event]:
    """In the order of `ids`."""
    rows = db.execute(_EVENTS, (json.dumps(list(dict.fromkeys(ids))),)).fetchall()
    return [_event(db, list(members), now_ms) for _, members in groupby(rows, lambda row: row["event"])]


def of_incident(db: Connection, incident: int, now_ms: int) -> Event | None:
    """An event's id is that of an incident, so a link to it outlives its merging into another."""
    ids = [event for (event,) in db.execute("SELECT event FROM incidents WHERE id = ?", (incident,))]
    return next(iter(by_ids(db, ids, now_ms)), None)


def take_unannounced(db: Connection, now_ms: int) -> list[Event]:
    """The events that are new since the last call."""
    ids = db.execute("UPDATE events SET announced = 1 WHERE NOT announced RETURNING id").fetchall()
    return sorted(by_ids(db, [row[0] for row in ids], now_ms), key=lambda each: (-each.last_ms, -each.id))


def _event(db: Connection, rows: list[Row], now_ms: int) -> Event:
    first = rows[0]
    rule = default_rule(first["kind"], 1)
    # By then a node has sent an update if the sound goes on, and an end if not.
    next_alert_ms = first["event_ms"] + 1000 * (rule.update_s + rule.quiet_s) + MINUTE_MS
    ended = all(row["ended"] for row in rows)
    is_shot = first["kind"] == "gunshot" and not first["test"]
    return Event(
        id=first["event"],
        kind=first["kind"],
        label=first["label"],
        common_name=first["common_name"] if first["kind"] == "species" else None,
        test=bool(first["test"]),
        category=first["category"],
        verdict=first["verdict"],
        possible=bool(first["event_possible"]),
        promoted=first["promoted"],
        withheld=first["withheld"],
        version=first["version"],
        arrival=first["arrival"],
        arrived_ms=first["arrived_ms"],
        began_ms=first["began_ms"],
        last_ms=first["event_ms"],
        progress="ended" if ended else "live" if now_ms < next_alert_ms else "unfinished",
        confidence=max(row["confidence"] for row in rows),
        incidents=tuple(_incident(row) for row in rows),
        locations=tuple(store.of_event(db, first["event"])) if is_shot else (),
        response=actions.attendance(actions.of_event(db, first["event"])),
    )


def _incident(row: Row) -> Incident:
    return Incident(
        id=row["id"],
        node=row["node"],
        name=row["name"],
        began_ms=row["began_ms"],
        last_ms=row["last_ms"],
        synced=bool(row["synced"]),
        possible=bool(row["possible"]),
        confidence=row["confidence"],
        count=row["count"],
        latitude=row["latitude"],
        longitude=row["longitude"],
    )
