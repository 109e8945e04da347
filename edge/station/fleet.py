"""The nodes: where each is, and whether it can hear.

Silence is measured in the station's listening time, which runs only while it is connected and has caught up.
So neither its outages nor its clock can make a node silent, or hide one that is.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from edge.mqtt.messages.status import Status
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS, believable_ms, to_ms

Condition = Literal[
    "listening",
    "low_battery",
    "resting",
    "starting",
    "deaf",
    "refused",
    "asleep",
    "stopped",
    "offline",
    "overdue",
    "unknown",
    "planned",
]
"""`refused`: the broker takes its status, but not its alerts. `offline`: its link dropped, and it is not
overdue. `unknown`: no status yet. `planned`: never heard."""

Freshness = Literal["live", "queued", "retained"]
"""A `queued` message may have waited at the broker. A `retained` one is the broker's copy of an old one."""

WELL: tuple[Condition, ...] = ("listening", "low_battery", "resting", "unknown")
OUT_OF_TOUCH: tuple[Condition, ...] = ("offline", "overdue")
MANY_NODES = 5
"""More than this, out of touch together, have one cause: a mast, or the broker's own link."""

_USUAL_INTERVAL_S = 900
_RETURN_MS = 2 * MINUTE_MS
_UNWELL_GRACE_MS = 5 * MINUTE_MS
_SOUND_MICROPHONES = ("ok", "starting", "off", "files")
_REFUSAL = re.compile(r"the broker refuses \S+/alert/(chainsaw|gunshot) ")

_LISTENED = "(SELECT listened_ms FROM station)"
_SILENT = f"{_LISTENED} - quiet_since_ms > coalesce(allowance_ms, :allowance)"
# A node that has said goodbye keeps its reason.
_CONDITION = f"""
iif(
    reported NOT IN ('asleep', 'stopped', 'planned')
        AND (:now - heard_ms > coalesce(allowance_ms, :allowance) OR {_SILENT}),
    'overdue',
    reported
)
"""
_NODES = f"""
SELECT id, {_CONDITION} AS condition, heard_ms, latitude, longitude, problems, clock_offset_ms FROM nodes
"""


@dataclass(frozen=True)
class FleetNode:
    id: str
    condition: Condition
    heard_ms: int | None
    latitude: float | None
    longitude: float | None
    problems: int
    clock_offset_ms: int | None
    """How far its clock is ahead of the station's."""


def note_heard(db: Connection, node: str, now_ms: int) -> None:
    db.execute(
        f"""
        INSERT INTO nodes (id, heard_ms, quiet_since_ms) VALUES (?1, ?2, {_LISTENED})
        ON CONFLICT DO UPDATE SET heard_ms = ?2, quiet_since_ms = {_LISTENED}, retired = 0,
            reported = iif(reported = 'planned', 'unknown', reported)
        """,
        (node, now_ms),
    )


def note_status(db: Connection, status: Status, now_ms: int, freshness: Freshness) -> list[int]:
    """Returns the incidents that it gives a place to."""
    node, last = status.node, last_status(db, status.node)
    known = db.execute("SELECT heard_ms FROM nodes WHERE id = ? AND heard_ms IS NOT NULL", (node,)).fetchone()
    if status.state == "lost":
        # The broker sends the will, so it is no sign of life, and the last real status stands.
        if not known:
            note_heard(db, node, now_ms)
        db.execute(
            "UPDATE nodes SET reported = 'offline' WHERE id = ? AND reported NOT IN ('asleep', 'stopped')",
            (node,),
        )
        return []
    heard_ms = now_ms
    if freshness == "retained":
        if last and (not (status.time and last.time) or status.time <= last.time):
            return []
        heard_ms = believable_ms(status.time, status.clock, now_ms)
        if known:
            heard_ms = max(known[0], heard_ms if status.clock == "synced" else 0)
    elif status.time and status == last:
        return []
    if not known or heard_ms != known[0] or freshness != "retained":
        note_heard(db, node, heard_ms)
    placed = status.latitude is not None and status.longitude is not None
    condition = _reported(status)
    db.execute(
        f"""
        UPDATE nodes SET
            status = :status, reported = :condition, allowance_ms = :allowance, problems = :problems,
            latitude = coalesce(:latitude, latitude), longitude = coalesce(:longitude, longitude),
            unwell_since_ms = iif(:well, NULL, coalesce(unwell_since_ms, {_LISTENED})),
            clock_offset_ms = coalesce(:offset, clock_offset_ms),
            first_seq = coalesce(first_seq, :seq), first_ms = coalesce(first_ms, :time)
        WHERE id = :node
        """,
        {
            "node": node,
            "status": status.model_dump_json(exclude_none=True),
            "condition": condition,
            "allowance": _allowance_ms(status.interval_s),
            "problems": len(status.problems),
            "latitude": status.latitude if placed else None,
            "longitude": status.longitude if placed else None,
            "seq": status.sent_through or 0,
            "time": to_ms(status.time) if status.time and status.clock == "synced" else 0,
            "well": condition in WELL,
            "offset": to_ms(status.time) - now_ms if status.time and freshness == "live" else None,
        },
    )
    _note_history(db, status, heard_ms)
    if not placed or (last and last.latitude is not None and last.longitude is not None):
        return []
    unplaced = db.execute(
        "UPDATE incidents SET latitude = ?, longitude = ? WHERE node = ? AND latitude IS NULL RETURNING id",
        (status.latitude, status.longitude, node),
    )
    return [incident for (incident,) in unplaced.fetchall()]


def plan(db: Connection, places: Iterable[tuple[str, float | None, float | None]]) -> None:
    """These nodes, by id, latitude and longitude, are expected. One that was heard keeps its own place."""
    hidden = {node for (node,) in db.execute("SELECT id FROM nodes WHERE heard_ms IS NULL AND retired")}
    db.execute("DELETE FROM nodes WHERE heard_ms IS NULL")
    db.executemany(
        """
        INSERT INTO nodes (id, latitude, longitude, retired, reported) VALUES (?1, ?2, ?3, ?4, 'planned')
        ON CONFLICT DO UPDATE SET latitude = ?2, longitude = ?3 WHERE latitude IS NULL
        """,
        [(*place, place[0] in hidden) for place in places],
    )


def nodes(db: Connection, now_ms: int) -> list[FleetNode]:
    return [FleetNode(*row) for row in db.execute(f"{_NODES} WHERE NOT retired ORDER BY id", _at(now_ms))]


def node(db: Connection, node_id: str, now_ms: int) -> FleetNode | None:
    row = db.execute(f"{_NODES} WHERE id = :id", _at(now_ms) | {"id": node_id}).fetchone()
    return FleetNode(*row) if row else None


def last_status(db: Connection, node_id: str) -> Status | None:
    row = db.execute("SELECT status FROM nodes WHERE id = ? AND status IS NOT NULL", (node_id,)).fetchone()
    with suppress(ValueError):
        return Status.model_validate_json(row[0]) if row else None
    return None


def allowing_settings(db: Connection) -> list[str]:
    rows = db.execute(
        """
        SELECT DISTINCT nodes.id FROM nodes, json_each(status, '$.allows')
        WHERE value = 'settings' AND NOT retired ORDER BY nodes.id
        """
    )
    return [node_id for (node_id,) in rows]


def retire(db: Connection, node_id: str) -> None:
    """Hide a node that was taken down, until it is heard again. Its alerts stay."""
    db.execute("UPDATE nodes SET retired = 1, silence_announced = 0 WHERE id = ?", (node_id,))


def take_changes(db: Connection, now_ms: int, listened_ms: int) -> list[FleetNode]:
    """The nodes that have fallen silent, or recovered, in `listened_ms` more of listening.

    Many that lost their links together are taken together, though each falls due and returns in its own time.
    """

    def where(condition: str) -> list[FleetNode]:
        query = f"{_NODES} WHERE NOT retired AND heard_ms IS NOT NULL AND {condition}"
        return [FleetNode(*row) for row in db.execute(query, _at(now_ms) | {"grace": _UNWELL_GRACE_MS})]

    [(total_ms,)] = db.execute(
        "UPDATE station SET listened_ms = listened_ms + ? RETURNING listened_ms", (listened_ms,)
    ).fetchall()
    changed = where(f"NOT silence_announced AND ({_SILENT} OR {_LISTENED} - unwell_since_ms > :grace)")
    if any(node.condition == "overdue" for node in changed):
        lost = where("NOT silence_announced AND reported = 'offline'")
        changed = list(dict.fromkeys(changed + lost * (len(lost) > MANY_NODES)))
    silent = where("silence_announced")
    back = [node for node in silent if node.condition in WELL]
    awaited = sum(node.condition in OUT_OF_TOUCH for node in silent)
    if not awaited or awaited + len(back) <= MANY_NODES or total_ms % _RETURN_MS < listened_ms:
        changed += back
    db.executemany(
        "UPDATE nodes SET silence_announced = NOT silence_announced WHERE id = ?",
        [(each.id,) for each in changed],
    )
    return changed


def _note_history(db: Connection, status: Status, time_ms: int) -> None:
    battery, floor_db = status.battery, status.microphone and status.microphone.noise_floor_db
    values = battery and battery.percent, battery and battery.volts, floor_db
    if values != (None, None, None):
        db.execute(
            "REPLACE INTO node_history VALUES (?, ?, ?, ?, ?)",
            (status.node, time_ms - time_ms % HOUR_MS, *values),
        )


def _at(now_ms: int) -> dict[str, object]:
    return {"now": now_ms, "allowance": _allowance_ms(None)}


def _allowance_ms(interval_s: float | None) -> int:
    """One missed status is ordinary on a thin link; two are not."""
    return round(2 * min(max(1000 * (interval_s or _USUAL_INTERVAL_S), 0), 7 * DAY_MS)) + MINUTE_MS


def _reported(status: Status) -> Condition:
    if status.state == "resting" and status.microphone and status.microphone.state not in _SOUND_MICROPHONES:
        return "deaf"
    if status.state in ("listening", "resting"):
        if any(_REFUSAL.match(problem) for problem in status.problems):
            return "refused"
        if status.battery and status.battery.tier != "normal":
            return "low_battery"
    return "offline" if status.state == "lost" else status.state
