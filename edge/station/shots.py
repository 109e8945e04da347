"""Recognising one shot in the incidents of neighbouring nodes."""

import math
from sqlite3 import Connection

_SLOWEST_SOUND_KM_S = 0.32  # at −20 °C
_ONSET_ERROR_S = 2.0  # of two clocks, and of where two detectors put the onset
_EARTH_RADIUS_KM = 6371

Position = tuple[float, float]


def distance_km(here: Position, there: Position) -> float:
    north, east, other_north, other_east = map(math.radians, (*here, *there))
    haversine = (
        math.sin((other_north - north) / 2) ** 2
        + math.cos(north) * math.cos(other_north) * math.sin((other_east - east) / 2) ** 2
    )
    return 2 * _EARTH_RADIUS_KM * math.asin(min(1, math.sqrt(haversine)))


def record(db: Connection, incident: int, node: str, time_ms: int, neighbours_km: float) -> None:
    db.execute("INSERT OR IGNORE INTO shots VALUES (?, ?, ?)", (time_ms, incident, node))
    _join_neighbours(db, incident, node, time_ms, neighbours_km)


def regroup(db: Connection, node: str, neighbours_km: float) -> None:
    """For a node whose place has just become known: its threats overtake its first status."""
    for incident, time_ms in db.execute("SELECT incident, time_ms FROM shots WHERE node = ?", (node,)):
        _join_neighbours(db, incident, node, time_ms, neighbours_km)


def _longest_delay_ms(apart_km: float) -> float:
    """Wherever a shot is fired, it reaches two nodes within the time that sound takes between them."""
    return 1000 * (apart_km / _SLOWEST_SOUND_KM_S + _ONSET_ERROR_S)


def _join_neighbours(db: Connection, incident: int, node: str, time_ms: int, neighbours_km: float) -> None:
    here = db.execute(
        "SELECT latitude, longitude FROM nodes WHERE id = ? AND latitude IS NOT NULL", (node,)
    ).fetchone()
    if here is None or not neighbours_km:
        return
    candidates = db.execute(
        """
        SELECT incident, time_ms, latitude, longitude FROM shots JOIN nodes ON nodes.id = shots.node
        WHERE time_ms BETWEEN :time - :delay AND :time + :delay AND node != :node
            AND latitude BETWEEN :latitude - :degrees AND :latitude + :degrees
        """,
        {
            "time": time_ms,
            "delay": _longest_delay_ms(neighbours_km),
            "node": node,
            "latitude": here["latitude"],
            "degrees": math.degrees(neighbours_km / _EARTH_RADIUS_KM),
        },
    ).fetchall()
    for other, other_ms, latitude, longitude in candidates:
        apart_km = distance_km(tuple(here), (latitude, longitude))
        if apart_km <= neighbours_km and abs(other_ms - time_ms) <= _longest_delay_ms(apart_km):
            _merge(db, incident, other)


def _merge(db: Connection, incident: int, other: int) -> None:
    events = db.execute(
        "SELECT * FROM events WHERE id IN (SELECT event FROM incidents WHERE id IN (?, ?)) ORDER BY id",
        (incident, other),
    ).fetchall()
    if len(events) == 1 or {event["verdict"] for event in events} == {"real", "false"}:
        return
    kept, joining = events
    db.execute("UPDATE incidents SET event = ? WHERE event = ?", (kept["id"], joining["id"]))
    db.execute("DELETE FROM events WHERE id = ?", (joining["id"],))
    db.execute(
        """
        UPDATE events
        SET last_ms = max(last_ms, ?), announced = announced OR ?, verdict = coalesce(verdict, ?)
        WHERE id = ?
        """,
        (joining["last_ms"], joining["announced"], joining["verdict"], kept["id"]),
    )
