"""Deciding that a possible threat is worth a notice: a neighbour heard it too, or it is a saw that goes on.

Rain and thunder pass both tests, so nothing is promoted while the nodes around fire as well.
"""

import math
import statistics
from collections import Counter
from itertools import combinations
from sqlite3 import Connection, Row

from edge.station import shots
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.shots import distance_km, place_of

WAIT_MS = 8000
"""In this time thunder reaches the nodes 2.7 km further on, and shows itself."""
SAW_MS = 2 * MINUTE_MS
SAW_HITS = 10
CHANCE_A_DAY = 1
"""A coincidence counts if the fleet's usual possible threats would make its like no more often than this."""

_THUNDER_NODES = 6
_RAIN_NODES = 3
_LATEST_SHOTS = 5
_RECONNECT_MS = 2 * MINUTE_MS
"""After an outage that they share, all nodes are back within this time."""
_BETWEEN_UPDATES_MS = 20 * MINUTE_MS


def schedule(db: Connection, incident: int, now_ms: int) -> None:
    """After each possible alert."""
    db.execute(
        """
        UPDATE events SET review_ms = ?
        WHERE id = (SELECT event FROM incidents WHERE id = ?) AND category = 'possible' AND review_ms IS NULL
        """,
        (now_ms + WAIT_MS, incident),
    )


def review(db: Connection, now_ms: int, neighbours_km: float) -> None:
    """Promote those whose wait is over. A clock that was set back ends the wait too."""
    due = db.execute(
        """
        UPDATE events SET review_ms = NULL
        WHERE review_ms IS NOT NULL AND review_ms NOT BETWEEN ?1 + 1 AND ?1 + ?2 RETURNING id
        """,
        (now_ms, WAIT_MS + MINUTE_MS),
    )
    for (event,) in due.fetchall():
        incident = db.execute(
            """
            SELECT incidents.*, arrived_ms FROM incidents JOIN events ON events.id = event
            WHERE event = ? AND category = 'possible'
            """,
            (event,),
        ).fetchone()
        if incident:
            _review(db, incident, now_ms, neighbours_km)


def _review(db: Connection, incident: Row, now_ms: int, neighbours_km: float) -> None:
    for time_ms in _times(db, incident):
        group = _group(db, incident, time_ms, neighbours_km)
        if len(group) < 2 or _is_waiting(db, group):
            continue
        # If the station's clock is slow, incidents are dated by that, and shots by the nodes'.
        surroundings = _Surroundings(db, group, min(time_ms, incident["last_ms"]), neighbours_km)
        if surroundings.is_weather() or surroundings.is_chance():
            continue
        if (_is_young(incident, now_ms) and surroundings.may_start_raining()) or (
            _is_fresh_backlog(incident, now_ms) and surroundings.is_any_offline
        ):
            return schedule(db, incident["id"], now_ms)
        for other in group[1:]:
            shots.merge(db, incident["id"], other["id"])
        return _promote(db, incident, "neighbour")
    if (
        _goes_on(incident)
        and not _Surroundings(db, [incident], incident["last_ms"], neighbours_km).is_weather()
    ):
        _promote(db, incident, "persistence")


def _times(db: Connection, incident: Row) -> list[int]:
    """The moments that a neighbour may share: a saw's start, or the latest shots."""
    if incident["kind"] == "chainsaw":
        return [incident["began_ms"]] if incident["synced"] else []
    rows = db.execute(
        "SELECT time_ms FROM shots WHERE incident = ? ORDER BY time_ms DESC LIMIT ?",
        (incident["id"], _LATEST_SHOTS),
    )
    return [time_ms for (time_ms,) in rows.fetchall()]


def _group(db: Connection, incident: Row, time_ms: int, neighbours_km: float) -> list[Row]:
    """The possible hearers of one sound, `incident` first: each within travel time of every other."""
    group, frontier = [(incident, time_ms)], [(incident, time_ms)]
    while frontier:
        for other in shots.hearers(db, *frontier.pop(), neighbours_km):
            free = other["possible"] and (other["quiet"] or other["promoted"])
            if free and all(_is_same_sound(other, *member) for member in group):
                group.append((other, other["time_ms"]))
                frontier.append(group[-1])
    return [member for member, _ in group]


def _is_same_sound(hearer: Row, member: Row, member_ms: int) -> bool:
    delay_ms = shots.longest_delay_ms(distance_km(place_of(hearer), place_of(member)))
    return bool(hearer["node"] != member["node"] and abs(hearer["time_ms"] - member_ms) <= delay_ms)


def _is_waiting(db: Connection, group: list[Row]) -> bool:
    """The last hearer's review decides for all."""
    query = "SELECT review_ms FROM events WHERE id = ? AND category = 'possible' AND review_ms IS NOT NULL"
    return any(db.execute(query, (incident["event"],)).fetchone() for incident in group)


def _is_young(incident: Row, now_ms: int) -> bool:
    """Whether it can wait once more."""
    waited = not 0 <= now_ms - incident["arrived_ms"] < 2 * WAIT_MS
    return not waited and incident["last_ms"] - incident["began_ms"] < MINUTE_MS


def _is_fresh_backlog(incident: Row, now_ms: int) -> bool:
    """Whether it waited for a link, behind which the rest of a thunderclap's hearers may still wait."""
    return bool(incident["lateness_ms"] > MINUTE_MS and 0 <= now_ms - incident["arrived_ms"] < _RECONNECT_MS)


def _goes_on(incident: Row) -> bool:
    """Two brief hits that are minutes apart also make one long incident."""
    often = incident["count"] >= SAW_HITS or incident["alerts"] >= 3 or not incident["count"]
    return incident["kind"] == "chainsaw" and incident["last_ms"] - incident["began_ms"] >= SAW_MS and often


def _promote(db: Connection, incident: Row, reason: str) -> None:
    db.execute(
        """
        UPDATE events SET possible = 0, promoted = ?, announced = 0
        WHERE id = (SELECT event FROM incidents WHERE id = ?) AND possible
        """,
        (reason, incident["id"]),
    )


class _Surroundings:
    """What the rest of the fleet was doing when `group` heard its sound."""

    def __init__(self, db: Connection, group: list[Row], time_ms: int, neighbours_km: float) -> None:
        self._db, self._group, self._time_ms, self._neighbours_km = db, group, time_ms, neighbours_km
        first = group[0]
        nodes = db.execute(
            "SELECT id, latitude, longitude, reported FROM nodes WHERE heard_ms IS NOT NULL AND NOT retired"
        ).fetchall()
        self._apart_km = {
            node["id"]: 0.0
            if None in (node["latitude"], first["latitude"])
            else distance_km(place_of(first), place_of(node))
            for node in nodes
        } | {first["node"]: 0.0}
        self._near = {node for node, apart_km in self._apart_km.items() if apart_km <= 2 * neighbours_km}
        self.is_any_offline = any(
            node["reported"] == "offline" and node["id"] in self._near for node in nodes
        )
        hours = Counter(
            (time_ms - last_ms) // HOUR_MS for _, last_ms in self._possible_between(time_ms - DAY_MS, time_ms)
        )
        # The median hour, so that one storm does not count as usual.
        self._usual_per_ms = (
            statistics.median(hours[hour] for hour in range(24)) / HOUR_MS / len(self._apart_km)
        )

    def is_weather(self) -> bool:
        return (
            self._is_thunder()
            or self._is_rain(self._near, share=1 / 3, within_ms=5 * MINUTE_MS)
            or self._is_rain(set(self._apart_km), share=0.6, within_ms=MINUTE_MS)
        )

    def may_start_raining(self) -> bool:
        """Whether any other node nearby has just fired."""
        recent = self._possible_between(self._time_ms - MINUTE_MS, self._time_ms + MINUTE_MS)
        return bool({node for node, _ in recent} & self._near - {each["node"] for each in self._group})

    def is_chance(self) -> bool:
        """Unrelated hits at this many nodes, this close, as a Poisson count in the sound's travel time."""
        reach_km = max(self._apart_km.get(each["node"], 0) for each in self._group) + 0.01
        windows_ms = sum(
            2 * shots.longest_delay_ms(km) for km in self._apart_km.values() if 0 < km <= reach_km
        )
        expected, others = self._usual_per_ms * windows_ms, len(self._group) - 1
        fewer = sum(math.exp(-expected) * expected**n / math.factorial(n) for n in range(min(others, 20)))
        a_day = self._usual_per_ms * DAY_MS * len(self._apart_km)
        return a_day * (1 - fewer) / len(self._group) > CHANCE_A_DAY

    def _is_thunder(self) -> bool:
        """A gun that so many nodes hear, so far apart, is near enough to one of them to be sure."""
        return len(self._group) >= _THUNDER_NODES and (
            2 * len(self._group) >= len(self._apart_km)
            or any(
                distance_km(place_of(one), place_of(other)) > self._neighbours_km
                for one, other in combinations(self._group, 2)
            )
        )

    def _is_rain(self, nodes: set[str], share: float, within_ms: int) -> bool:
        """Whether `share` of these nodes fired, with more of them outside the group than is usual."""
        hearers = {each["node"] for each in self._group} & nodes
        recent = self._possible_between(self._time_ms - within_ms, self._time_ms + within_ms)
        others = len({node for node, _ in recent} & nodes - hearers)
        usual = len(nodes) * -math.expm1(-self._usual_per_ms * within_ms)
        return others >= max(_RAIN_NODES, usual + 2 * math.sqrt(usual), share * len(nodes) - len(hearers))

    def _possible_between(self, from_ms: int, until_ms: int) -> list[tuple[str, int]]:
        """The node and last hit of each incident of this kind that no sure threat explains.

        A lasting one sends few updates, so it counts until its end comes.
        """
        rows = self._db.execute(
            """
            SELECT node, incidents.last_ms FROM events CROSS JOIN incidents ON event = events.id
            WHERE events.kind = ?1 AND category IN ('possible', 'unchecked', 'checked')
                AND events.last_ms >= ?2 - ?4 AND (events.possible OR promoted IS NOT NULL) AND began_ms <= ?3
                AND incidents.last_ms >= ?2 - ?4 * (NOT ended AND (?1 = 'chainsaw' OR alerts > 1))
            """,
            (self._group[0]["kind"], from_ms, until_ms, _BETWEEN_UPDATES_MS),
        )
        return [(node, last_ms) for node, last_ms in rows]
