"""Onsets into the database, and locations out of it. Nothing here solves."""

from collections.abc import Iterable
from dataclasses import replace
from sqlite3 import Connection
from typing import get_args

from edge.mqtt.messages.alert import Alert
from edge.station.location.plane import apart_m
from edge.station.location.shapes import Circle, Location, Shape
from edge.system.clock import UNKNOWN_ERROR_MS

_MOST_PLACES = 8


def note_onsets(db: Connection, incident: int, alert: Alert) -> None:
    if alert.kind != "gunshot" or alert.clock != "synced" or alert.test or not alert.onsets_ms:
        return
    error_ms = UNKNOWN_ERROR_MS if alert.clock_error_ms is None else alert.clock_error_ms
    time_us = round(alert.time.timestamp() * 1e6)
    db.executemany(
        "INSERT OR IGNORE INTO onsets (time_us, incident, error_ms) VALUES (?, ?, ?)",
        [(time_us + round(offset_ms * 1000), incident, error_ms) for offset_ms in alert.onsets_ms],
    )


def of_event(db: Connection, event: int) -> list[Location]:
    """The distinct places of a shot's event, the best first. With nothing solved, its hearers' area."""
    bodies = db.execute(
        """
        SELECT body FROM locations WHERE id IN (
            SELECT location FROM onsets WHERE incident IN (SELECT id FROM incidents WHERE event = ?)
        )
        """,
        (event,),
    )
    if places := _distinct(Location.from_json(body) for (body,) in bodies):
        return places
    hearers = db.execute(
        """
        SELECT min(began_ms), latitude, longitude FROM incidents
        WHERE event = ? AND kind = 'gunshot' AND latitude IS NOT NULL GROUP BY node ORDER BY 1
        """,
        (event,),
    ).fetchall()
    return [Location.around([(row[1], row[2]) for row in hearers], hearers[0][0])] if hearers else []


def points_by_incident(db: Connection) -> dict[int, Location]:
    """For each incident that helped to fix a point, the tightest one."""
    rows = db.execute(
        """
        SELECT DISTINCT incident, body FROM onsets JOIN locations ON locations.id = location
        WHERE json_extract(body, '$.shape') = 'point' ORDER BY json_extract(body, '$.radius_m') DESC
        """
    )
    return {incident: Location.from_json(body) for incident, body in rows}


def _distinct(locations: Iterable[Location]) -> list[Location]:
    """Each volley is solved by itself. Where two circles meet, the tighter stands for both.

    Two volleys that fit one place confirm it: two guns would not fire in step twice.
    """
    places: list[Location] = []
    for location in sorted(locations, key=lambda each: (get_args(Shape).index(each.shape), each.radius_m)):
        met = next((at for at, place in enumerate(places) if _meet(_fit(location), _fit(place))), None)
        if met is None:
            places.append(location)
        elif location.shape == places[met].shape == "unconfirmed":
            places[met] = replace(
                places[met], shape="point", radius_m=_fit(places[met]).radius_m, candidates=()
            )
    return places[:_MOST_PLACES]


def _fit(location: Location) -> Circle | Location:
    return location.candidates[0] if location.shape == "unconfirmed" else location


def _meet(one: Circle | Location, other: Circle | Location) -> bool:
    return apart_m(one.centre, other.centre) <= one.radius_m + other.radius_m
