"""Recognising one shot in the incidents of neighbouring nodes."""

import math
from sqlite3 import Connection, Row

from edge.station.location.plane import Position

_SLOWEST_SOUND_KM_S = 0.32  # at −20 °C
_ONSET_ERROR_S = 2.0  # of two clocks, and of where two detectors put the onset
_EARTH_RADIUS_KM = 6371

SAME_SOUND_MS = 120_000
"""A shot that comes later than this after an incident began is another shot."""

_COLUMNS = "incidents.*, verdict, events.possible AS quiet, promoted"
_INCIDENT = f"SELECT {_COLUMNS} FROM incidents JOIN events ON events.id = event WHERE incidents.id = ?"
_CANDIDATES = f"""
SELECT {_COLUMNS}, time_ms
FROM ({{}}) CROSS JOIN incidents ON incidents.id = incident CROSS JOIN events ON events.id = event
WHERE time_ms BETWEEN :time - :delay AND :time + :delay AND node != :node AND verdict IS NULL
    AND latitude BETWEEN :latitude - :degrees AND :latitude + :degrees
"""
_SHOTS = "SELECT incident, time_ms FROM shots"
_SAWS = """
SELECT id AS incident, began_ms AS time_ms FROM incidents WHERE kind = 'chainsaw' AND synced AND NOT test
"""


def distance_km(here: Position, there: Position) -> float:
    north, east, other_north, other_east = map(math.radians, (*here, *there))
    haversine = (
        math.sin((other_north - north) / 2) ** 2
        + math.cos(north) * math.cos(other_north) * math.sin((other_east - east) / 2) ** 2
    )
    return 2 * _EARTH_RADIUS_KM * math.asin(min(1, math.sqrt(haversine)))


def longest_delay_ms(apart_km: float) -> float:
    """Wherever a sound is made, it reaches two nodes within the time that it takes between them."""
    return 1000 * (apart_km / _SLOWEST_SOUND_KM_S + _ONSET_ERROR_S)


def record(db: Connection, incident: int, node: str, time_ms: int, neighbours_km: float) -> None:
    db.execute("INSERT OR IGNORE INTO shots VALUES (?, ?, ?)", (time_ms, incident, node))
    _join_neighbours(db, incident, time_ms, neighbours_km)


def regroup(db: Connection, incident: int, neighbours_km: float) -> None:
    """For an incident whose place has just become known: threats overtake a node's first status."""
    for (time_ms,) in db.execute("SELECT time_ms FROM shots WHERE incident = ?", (incident,)).fetchall():
        _join_neighbours(db, incident, time_ms, neighbours_km)


def hearers(db: Connection, incident: Row, time_ms: int, neighbours_km: float) -> list[Row]:
    """The unjudged incidents of neighbours that may be of the sound which `incident` heard at `time_ms`."""
    if incident["latitude"] is None or not neighbours_km:
        return []
    candidates = db.execute(
        _CANDIDATES.format(_SHOTS if incident["kind"] == "gunshot" else _SAWS),
        {
            "time": time_ms,
            "delay": longest_delay_ms(neighbours_km),
            "node": incident["node"],
            "latitude": incident["latitude"],
            "degrees": math.degrees(neighbours_km / _EARTH_RADIUS_KM),
        },
    )
    return [
        other
        for other in candidates
        if (apart_km := distance_km(place_of(incident), place_of(other))) <= neighbours_km
        and abs(other["time_ms"] - time_ms) <= longest_delay_ms(apart_km)
    ]


def place_of(row: Row) -> Position:
    return row["latitude"], row["longitude"]


def merge(db: Connection, incident: int, other: int) -> None:
    """Make one event of these incidents' events, which have no verdict."""
    events = db.execute(
        """
        SELECT *, (SELECT max(began_ms) FROM incidents WHERE event = events.id) AS joined_ms FROM events
        WHERE id IN (SELECT event FROM incidents WHERE id IN (?, ?)) ORDER BY id
        """,
        (incident, other),
    ).fetchall()
    if len(events) < 2:
        return
    kept, joining = (event["id"] for event in events)
    told, fresh = sorted(events, key=lambda event: -event["notices"])
    # A notice of long ago, from a node that has fired ever since, does not stand for a neighbour's shot.
    again = not fresh["notices"] and fresh["joined_ms"] - told["joined_ms"] > SAME_SOUND_MS
    announced = bool(told["notices"] and told["announced"] and not again)
    sure = any(not (event["possible"] or event["promoted"]) for event in events)
    promoted = events[0]["promoted"] or events[1]["promoted"]
    db.execute("UPDATE incidents SET event = ? WHERE event = ?", (kept, joining))
    db.execute("DELETE FROM events WHERE id = ?", (joining,))
    db.execute("UPDATE OR IGNORE follow_ups SET event = ? WHERE event = ?", (kept, joining))
    db.execute("DELETE FROM follow_ups WHERE event = ?", (joining,))
    db.execute(
        """
        UPDATE events SET (last_ms, arrival, arrived_ms, possible, announced, notices, withheld, promoted)
            = (?, ?, ?, ?, ?, ?, ?, ?)
        WHERE id = ?
        """,
        (
            *(max(event[name] for event in events) for name in ("last_ms", "arrival", "arrived_ms")),
            min(event["possible"] for event in events),
            *(announced, told["notices"], told["withheld"], None if sure else promoted, kept),
        ),
    )


def _join_neighbours(db: Connection, incident_id: int, time_ms: int, neighbours_km: float) -> None:
    """Sure hearers share an event, and take in possible ones. Those join no two events, as rain would."""
    incident = db.execute(_INCIDENT, (incident_id,)).fetchone()
    if incident is None or incident["verdict"]:
        return
    free = _may_join(incident, time_ms)
    for other in hearers(db, incident, time_ms, neighbours_km):
        if not incident["possible"] and (not other["possible"] or _may_join(other, time_ms)):
            merge(db, incident_id, other["id"])
        elif free and not other["possible"]:
            merge(db, incident_id, other["id"])
            free = False


def _may_join(incident: Row, time_ms: int) -> bool:
    """Whether it is only possible. If it rang the phones long before, it must not stand for a sure shot."""
    fresh = incident["promoted"] and incident["possible"] and time_ms - incident["began_ms"] < SAME_SOUND_MS
    return bool(incident["quiet"] or fresh)
