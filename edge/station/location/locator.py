"""Solving the onsets that have arrived. It holds no lock while it solves, so it delays no alert."""

import functools
import logging
from collections.abc import Callable, Sequence
from sqlite3 import Connection, Row

from edge.station.database import Database
from edge.station.location.plane import Position, apart_m
from edge.station.location.shapes import Location

log = logging.getLogger(__name__)

_SLOWEST_SOUND_M_S = 320
# Rounds this close together are one volley.
_VOLLEY_US = 2_000_000
_SAME_ONSET_US = 20_000
_AROUND_US = 40_000_000
_MOST_ONSETS = 400

# The newest first: after a backlog, that is the one that a ranger can still act on.
_NEXT = "SELECT time_us, incident FROM onsets WHERE NOT solved ORDER BY time_us DESC LIMIT 1"
_AROUND = """
SELECT time_us, incident, error_ms, location, node, latitude, longitude
FROM onsets JOIN incidents ON incidents.id = incident
WHERE time_us BETWEEN :time_us - :around AND :time_us + :around AND latitude IS NOT NULL
ORDER BY abs(time_us - :time_us), incident != :incident LIMIT :most
"""

_Key = tuple[int, int]
"""An onset's time and incident."""


def solve_pending(
    database: Database, neighbours_km: float, on_located: Callable[[Connection, set[int]], None]
) -> bool:
    """Solves one volley, and returns whether there was one.

    `on_located` gets the events whose locations were written, in the same transaction.
    """
    with database.reading() as db:
        if (pending := db.execute(_NEXT).fetchone()) is None:
            return False
        rows = db.execute(_AROUND, {**pending, "around": _AROUND_US, "most": _MOST_ONSETS}).fetchall()
    key = (pending["time_us"], pending["incident"])
    volley = _linked([row for row in rows if _key(row) == key], rows, 1000 * neighbours_km)
    try:
        located = _solve(volley) if volley else []
    except Exception:  # Left unsolved, these onsets would stand before every later shot's.
        log.exception("a shot could not be located")
        located = []
    with database.writing() as db:
        if not volley:
            _set_aside(db, key)
        elif events := _write(db, volley, located):
            on_located(db, events)
    return True


def _key(row: Row) -> _Key:
    return row["time_us"], row["incident"]


def _position(row: Row) -> Position:
    return row["latitude"], row["longitude"]


def _linked(volley: list[Row], rows: Sequence[Row], neighbours_m: float) -> list[Row]:
    """Wherever a shot is fired, it reaches two nodes within the time that sound takes between them."""
    between_m = functools.cache(apart_m)
    rest = [row for row in rows if row not in volley]
    for known in volley:
        far: list[Row] = []
        for row in rest:
            metres = between_m(_position(known), _position(row))
            near = abs(row["time_us"] - known["time_us"]) <= _VOLLEY_US + 1e6 * metres / _SLOWEST_SOUND_M_S
            (volley if near and metres <= neighbours_m else far).append(row)
        rest = far
    return sorted(volley, key=_key)


def _solve(volley: Sequence[Row]) -> list[tuple[Location, list[Row]]]:
    from edge.station.location.solver import Hearer, locate  # scipy takes a while, and many days need none

    by_node: dict[str, list[Row]] = {}
    for row in volley:
        by_node.setdefault(row["node"], []).append(row)
    heard = [_by_onset(rows) for rows in by_node.values()]
    hearers = [
        Hearer(_position(rows[0]), max(row["error_ms"] for row in rows), tuple(onsets))
        for rows, onsets in zip(by_node.values(), heard, strict=True)
    ]
    return [
        (gun.location, [row for node, at in gun.onsets for row in heard[node][at]]) for gun in locate(hearers)
    ]


def _by_onset(rows: Sequence[Row]) -> dict[float, list[Row]]:
    """A node's possible incident and its sure one may each have told of the same round."""
    onsets: dict[float, list[Row]] = {}
    onset_us = 0
    for row in rows:
        if row["time_us"] - onset_us >= _SAME_ONSET_US or not onsets:
            onset_us = row["time_us"]
        onsets.setdefault(onset_us / 1e6, []).append(row)
    return onsets


def _set_aside(db: Connection, key: _Key) -> None:
    """Its node has no position. A trigger brings it back when one is known."""
    db.execute(
        """
        UPDATE onsets SET solved = 1 WHERE time_us = ? AND incident = ?
            AND NOT EXISTS (SELECT 1 FROM incidents WHERE id = incident AND latitude IS NOT NULL)
        """,
        key,
    )


def _write(db: Connection, volley: Sequence[Row], located: Sequence[tuple[Location, list[Row]]]) -> set[int]:
    assign = "UPDATE onsets SET solved = 1, location = ? WHERE time_us = ? AND incident = ?"
    db.executemany(assign, [(None, *_key(row)) for row in volley])
    for location, rows in located:
        written = db.execute("INSERT INTO locations (body) VALUES (?)", (location.to_json(),))
        db.executemany(assign, [(written.lastrowid, *_key(row)) for row in rows])
    db.executemany("DELETE FROM locations WHERE id = ?", {(row["location"],) for row in volley})
    return {
        event
        for incident in {row["incident"] for row in volley}
        for (event,) in db.execute("SELECT event FROM incidents WHERE id = ?", (incident,))
    }
