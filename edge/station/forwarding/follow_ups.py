"""When a shot's position is worth a notice of its own. It always comes after the shot's first notice."""

import json
from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from edge.station.clock import MINUTE_MS
from edge.station.forwarding.notices import Notice
from edge.station.location import store
from edge.station.location.plane import apart_m
from edge.station.location.shapes import Location

SETTLE_MS = 3000
"""Each further hearer changes the solution, and most come within this time."""
MOST = 3

_WORTH_WALKING_M = 50


def expect(db: Connection, notice: Notice, now_ms: int) -> None:
    """For a shot that has just had its notice."""
    db.execute(
        "INSERT OR IGNORE INTO follow_ups (event, notice, due_ms) VALUES (?, ?, ?)",
        (notice.event, notice.encode().decode(), now_ms + SETTLE_MS),
    )


def note_located(db: Connection, events: Iterable[int], now_ms: int) -> None:
    db.executemany(
        "UPDATE follow_ups SET due_ms = coalesce(due_ms, ?) WHERE event = ? AND sent < ?",
        [(now_ms + SETTLE_MS, event, MOST) for event in events],
    )


def take_due(db: Connection, now_ms: int) -> Iterator[tuple[Notice, list[Location], int]]:
    """The first notice, the places, and the follow-up's number."""
    due = db.execute(
        """
        UPDATE follow_ups SET due_ms = NULL WHERE due_ms IS NOT NULL AND due_ms NOT BETWEEN ?1 + 1 AND ?1 + ?2
        RETURNING *, (SELECT verdict FROM events WHERE id = event) AS verdict
        """,
        (now_ms, MINUTE_MS),
    )
    for row in due.fetchall():
        places = [place for place in store.of_event(db, row["event"]) if place.shape != "area"]
        told = [Location.from_json(body) for body in json.loads(row["places"] or "[]")]
        if row["verdict"] != "false" and any(_is_news(place, told) for place in places):
            db.execute(
                "UPDATE follow_ups SET sent = sent + 1, places = ? WHERE event = ?",
                (json.dumps([place.to_json() for place in places]), row["event"]),
            )
            yield Notice.model_validate_json(row["notice"]), places, row["sent"] + 1


def _is_news(place: Location, told: list[Location]) -> bool:
    """Unless a place that was told holds it, is as definite, and is not much wider."""
    return not any(
        apart_m(place.centre, old.centre) <= max(old.radius_m, _WORTH_WALKING_M)
        and (old.shape == "point" or place.shape != "point")
        and old.radius_m <= max(2 * place.radius_m, _WORTH_WALKING_M)
        for old in told
    )
