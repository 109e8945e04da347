"""Events as a ranger sees them, and the ranger's verdict."""

from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Connection, Row
from typing import Literal

from edge.detectors.kinds import Kind
from edge.pipeline.rules import default_rule
from edge.station import species
from edge.station.clock import MINUTE_MS

Shelf = Literal["unchecked", "checked", "other", "test"]
"""Threats without a verdict, threats with one, everything else, and tests."""

Verdict = Literal["real", "false"]

_EVENTS = """
WITH chosen(id) AS ({})
SELECT incidents.*, verdict, common_name, latitude, longitude, events.last_ms AS event_ms
FROM chosen CROSS JOIN events USING (id) CROSS JOIN incidents ON incidents.event = events.id
LEFT JOIN nodes ON nodes.id = incidents.node LEFT JOIN common_names ON common_names.label = events.label
ORDER BY event_ms DESC, event DESC, began_ms, incidents.id
"""


@dataclass(frozen=True)
class Incident:
    id: int
    node: str
    name: str
    """The id that its node gave it."""
    began_ms: int
    synced: bool
    """Otherwise its times are those at which its alerts arrived."""
    confidence: float
    count: int
    latitude: float | None
    longitude: float | None
    clip_alert: str | None


@dataclass(frozen=True)
class Event:
    id: int
    kind: Kind
    label: str
    common_name: str | None
    test: bool
    verdict: Verdict | None
    began_ms: int
    last_ms: int
    progress: Literal["live", "ended", "unfinished"]
    """`unfinished`: no end has come, and it has been too long for it to be going on still."""
    confidence: float
    incidents: tuple[Incident, ...]
    """In order of hearing, so for a shot the nearest node is first."""


def on_shelf(db: Connection, shelf: Shelf, limit: int, now_ms: int) -> list[Event]:
    chosen = "SELECT id FROM events WHERE shelf = ? ORDER BY last_ms DESC LIMIT ?"
    return _events(db, chosen, (shelf, limit), now_ms)


def of_node(db: Connection, node: str, limit: int, now_ms: int) -> list[Event]:
    chosen = "SELECT DISTINCT event FROM incidents WHERE node = ? ORDER BY last_ms DESC LIMIT ?"
    return _events(db, chosen, (node, limit), now_ms)


def of_label(db: Connection, label: str, limit: int, now_ms: int) -> list[Event]:
    chosen = "SELECT id FROM events WHERE label = ? ORDER BY last_ms DESC LIMIT ?"
    return _events(db, chosen, (label, limit), now_ms)


def of_incident(db: Connection, incident: int, now_ms: int) -> Event | None:
    """An event's id is that of an incident, so a link to it outlives its merging into another."""
    return next(iter(_events(db, "SELECT event FROM incidents WHERE id = ?", (incident,), now_ms)), None)


def take_unannounced(db: Connection, now_ms: int) -> list[Event]:
    """The events that are new since the last call."""
    events = _events(db, "SELECT id FROM events WHERE NOT announced", (), now_ms)
    db.execute("UPDATE events SET announced = 1 WHERE NOT announced")
    return events


def count_unchecked(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM events WHERE shelf = 'unchecked'").fetchone()[0])


def judge(db: Connection, event: Event, verdict: Verdict | None) -> None:
    db.execute("UPDATE events SET verdict = ? WHERE id = ?", (verdict, event.id))
    if event.kind == "species" and not event.test:
        species.tally(db, event.label, event.began_ms, (event.verdict == "false") - (verdict == "false"))


def _events(db: Connection, chosen: str, values: tuple[object, ...], now_ms: int) -> list[Event]:
    rows = db.execute(_EVENTS.format(chosen), values).fetchall()
    return [_event(list(members), now_ms) for _, members in groupby(rows, lambda row: row["event"])]


def _event(rows: list[Row], now_ms: int) -> Event:
    first = rows[0]
    rule = default_rule(first["kind"], 1)
    # By then a node has sent an update if the sound goes on, and an end if not.
    next_alert_ms = first["event_ms"] + 1000 * (rule.update_s + rule.quiet_s) + MINUTE_MS
    ended = all(row["ended"] for row in rows)
    return Event(
        id=first["event"],
        kind=first["kind"],
        label=first["label"],
        common_name=first["common_name"] if first["kind"] == "species" else None,
        test=bool(first["test"]),
        verdict=first["verdict"],
        began_ms=first["began_ms"],
        last_ms=first["event_ms"],
        progress="ended" if ended else "live" if now_ms < next_alert_ms else "unfinished",
        confidence=max(row["confidence"] for row in rows),
        incidents=tuple(_incident(row) for row in rows),
    )


def _incident(row: Row) -> Incident:
    return Incident(
        row["id"],
        row["node"],
        row["name"],
        row["began_ms"],
        bool(row["synced"]),
        row["confidence"],
        row["count"],
        row["latitude"],
        row["longitude"],
        row["clip_alert"],
    )
