"""The nodes: where each is, and whether it can hear."""

from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from edge.mqtt.messages.status import Status
from edge.station.clock import DAY_MS, MINUTE_MS, believable_ms

Condition = Literal[
    "listening",
    "low_battery",
    "resting",
    "starting",
    "deaf",
    "asleep",
    "stopped",
    "offline",
    "overdue",
    "unknown",
]
"""`offline`: the link dropped, but the node is not yet overdue. `unknown`: it has sent no status."""

WELL: tuple[Condition, ...] = ("listening", "low_battery", "resting")

_USUAL_INTERVAL_S = 900
_UNWELL_GRACE_MS = 5 * MINUTE_MS

# A node that has said goodbye keeps its reason.
_CONDITION = """
iif(reported NOT IN ('asleep', 'stopped') AND :now - heard_ms > allowance_ms, 'overdue', reported)
"""
_NODES = f"SELECT id, {_CONDITION} AS condition, heard_ms, latitude, longitude, problems FROM nodes"


@dataclass(frozen=True)
class Node:
    id: str
    condition: Condition
    heard_ms: int
    latitude: float | None
    longitude: float | None
    problems: int


def note_alert(db: Connection, node: str, heard_ms: int) -> None:
    db.execute(
        """
        INSERT INTO nodes (id, heard_ms) VALUES (?1, ?2)
        ON CONFLICT DO UPDATE SET heard_ms = ?2, retired = 0 WHERE heard_ms < ?2
        """,
        (node, heard_ms),
    )


def note_status(db: Connection, status: Status, arrival_ms: int) -> bool:
    """Returns whether this status gives the node a place for the first time."""
    db.execute(
        "INSERT OR IGNORE INTO nodes (id, heard_ms, allowance_ms) VALUES (?, ?, ?)",
        (status.node, believable_ms(status.time, status.clock, arrival_ms), _allowance_ms(None)),
    )
    if status.state == "lost":
        # The broker sends the will, so it is no sign of life, and the last real status stands.
        db.execute(
            """
            UPDATE nodes SET reported = 'offline', allowance_ms = coalesce(allowance_ms, ?)
            WHERE id = ? AND reported NOT IN ('asleep', 'stopped')
            """,
            (_allowance_ms(None), status.node),
        )
        return False
    unplaced = db.execute("SELECT latitude IS NULL FROM nodes WHERE id = ?", (status.node,)).fetchone()[0]
    placed = status.latitude is not None and status.longitude is not None
    condition = _reported(status)
    db.execute(
        """
        UPDATE nodes SET
            status = :status, reported = :condition, allowance_ms = :allowance, problems = :problems,
            heard_ms = max(heard_ms, :heard), retired = 0,
            latitude = coalesce(:latitude, latitude), longitude = coalesce(:longitude, longitude),
            unwell_ms = iif(:well, NULL, coalesce(unwell_ms, :heard))
        WHERE id = :node
        """,
        {
            "node": status.node,
            "status": status.model_dump_json(exclude={"time"}, exclude_none=True),
            "condition": condition,
            "allowance": _allowance_ms(status.interval_s),
            "problems": len(status.problems),
            "heard": believable_ms(status.time, status.clock, arrival_ms),
            "latitude": status.latitude if placed else None,
            "longitude": status.longitude if placed else None,
            "well": condition in WELL,
        },
    )
    return bool(unplaced and placed)


def nodes(db: Connection, now_ms: int) -> list[Node]:
    return [Node(*row) for row in db.execute(f"{_NODES} WHERE NOT retired ORDER BY id", {"now": now_ms})]


def node(db: Connection, node_id: str, now_ms: int) -> Node | None:
    row = db.execute(f"{_NODES} WHERE id = :id", {"now": now_ms, "id": node_id}).fetchone()
    return Node(*row) if row else None


def last_status(db: Connection, node_id: str) -> Status | None:
    row = db.execute("SELECT status FROM nodes WHERE id = ? AND status IS NOT NULL", (node_id,)).fetchone()
    return Status.model_validate_json(row[0]) if row else None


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


def take_changes(db: Connection, now_ms: int, connected_ms: int) -> list[Node]:
    """The nodes that have fallen silent, or recovered, since the last call.

    Silence counts only from `connected_ms`: while the station could not hear, no node could be heard.
    """
    rows = db.execute(
        f"""
        {_NODES} WHERE NOT retired AND iif(
            silence_announced,
            condition IN {WELL},
            :now - max(heard_ms, :connected) > allowance_ms OR :now - max(unwell_ms, :connected) > :grace
        )
        """,
        {"now": now_ms, "connected": connected_ms, "grace": _UNWELL_GRACE_MS},
    )
    changed = [Node(*row) for row in rows]
    db.executemany(
        "UPDATE nodes SET silence_announced = NOT silence_announced WHERE id = ?",
        [(each.id,) for each in changed],
    )
    return changed


def _allowance_ms(interval_s: float | None) -> int:
    """One missed status is ordinary on a thin link; two are not."""
    return round(2 * min(max(1000 * (interval_s or _USUAL_INTERVAL_S), 0), 7 * DAY_MS)) + MINUTE_MS


def _reported(status: Status) -> Condition:
    if status.state in ("listening", "resting") and status.battery and status.battery.tier != "normal":
        return "low_battery"
    return "offline" if status.state == "lost" else status.state
