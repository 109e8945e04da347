"""What is learnt of a shot after its first notice: more hearers, and where it was fired."""

import json
from collections.abc import Iterable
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
        """
        INSERT INTO follow_ups (event, notice, due_ms) VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET notice = ?2, due_ms = ?3, sent = 0
        """,
        (notice.event, notice.encode().decode(), now_ms + SETTLE_MS),
    )


def note_change(db: Connection, events: Iterable[int], now_ms: int) -> None:
    db.executemany(
        "UPDATE follow_ups SET due_ms = coalesce(due_ms, ?) WHERE event = ?",
        [(now_ms + SETTLE_MS, event) for event in events],
    )


def take_due(db: Connection, now_ms: int) -> list[tuple[int, Notice]]:
    """The events whose changes have settled, with their first notices."""
    due = db.execute(
        """
        UPDATE follow_ups SET due_ms = NULL WHERE due_ms IS NOT NULL AND due_ms NOT BETWEEN ?1 + 1 AND ?1 + ?2
        RETURNING event, notice
        """,
        (now_ms, MINUTE_MS),
    )
    return [(event, Notice.model_validate_json(notice)) for event, notice in due.fetchall()]


def note_hearers(db: Connection, event: int, first: Notice) -> None:
    """Whoever takes the nodes of `first` has now had it."""
    db.execute("UPDATE follow_ups SET notice = ? WHERE event = ?", (first.encode().decode(), event))


def take_places(db: Connection, event: int) -> tuple[list[Location], int] | None:
    """Its places and the follow-up's number, if they are worth one."""
    sent, bodies = db.execute("SELECT sent, places FROM follow_ups WHERE event = ?", (event,)).fetchone()
    places = [place for place in store.of_event(db, event) if place.shape != "area"]
    told = [Location.from_json(body) for body in json.loads(bodies or "[]")]
    if sent >= MOST or not any(_is_news(place, told) for place in places):
        return None
    db.execute(
        "UPDATE follow_ups SET sent = sent + 1, places = ? WHERE event = ?",
        (json.dumps([place.to_json() for place in places]), event),
    )
    return places, sent + 1


def _is_news(place: Location, told: list[Location]) -> bool:
    """Unless a place that was told holds it, is as definite, and is not much wider."""
    return not any(
        apart_m(place.centre, old.centre) <= max(old.radius_m, _WORTH_WALKING_M)
        and (old.shape == "point" or place.shape != "point")
        and old.radius_m <= max(2 * place.radius_m, _WORTH_WALKING_M)
        for old in told
    )
