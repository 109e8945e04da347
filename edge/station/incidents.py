"""Folding alerts into incidents. Phases may come in any order, and the end may never come."""

import re
from sqlite3 import Connection

from edge.mqtt.messages.alert import Alert
from edge.station import shots, species
from edge.station.clock import DAY_MS, believable_ms, to_ms

_REQUESTABLE_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_LONGEST_MS = 30 * DAY_MS

_FOLD = """
UPDATE incidents SET
    began_ms = min(began_ms, :began_ms), last_ms = max(last_ms, :last_ms), synced = synced AND :synced,
    ended = ended OR :ended, confidence = max(confidence, :confidence), count = max(count, :count),
    clip_alert = coalesce(clip_alert, :clip_alert)
WHERE id = :id
"""
_OPEN = """
INSERT INTO incidents VALUES (
    :id, :id, :node, :name, :kind, :label, :test, :began_ms, :last_ms, :synced, :ended, :confidence, :count,
    :clip_alert
)
"""
_OPEN_EVENT = """
INSERT INTO events (id, kind, label, test, last_ms) VALUES (:id, :kind, :label, :test, :last_ms)
"""
_FIND = """
SELECT incidents.id, event, began_ms, verdict FROM incidents JOIN events ON events.id = event
WHERE (name, node, incidents.kind, incidents.label, incidents.test) = (:name, :node, :kind, :label, :test)
"""


def record(db: Connection, alert: Alert, arrival_ms: int, neighbours_km: float) -> bool:
    """Store an alert. False if it was stored before."""
    stored = db.execute(
        "INSERT OR IGNORE INTO alerts (id, node, body) VALUES (?, ?, ?)",
        (alert.id, alert.node, alert.encode().decode()),
    )
    if not stored.rowcount:
        return False
    incident = _fold(db, alert, arrival_ms)
    if alert.common_name:
        db.execute("INSERT OR IGNORE INTO common_names VALUES (?, ?)", (alert.label, alert.common_name))
    if alert.kind == "gunshot" and alert.phase != "end" and alert.clock == "synced" and not alert.test:
        shots.record(db, incident, alert.node, to_ms(alert.time), neighbours_km)
    return True


def _fold(db: Connection, alert: Alert, arrival_ms: int) -> int:
    last_ms = believable_ms(alert.time, alert.clock, arrival_ms)
    ended = alert.phase == "end"
    # An end tells when the incident began, in case the start is late or lost.
    began_ms = last_ms - ended * round(min(max((alert.duration_s or 0) * 1000, 0), _LONGEST_MS))
    facts = {
        "node": alert.node,
        "name": alert.incident,
        "kind": alert.kind,
        "label": alert.label,
        "test": bool(alert.test),
        "began_ms": began_ms,
        "last_ms": last_ms,
        "synced": alert.clock == "synced",
        "ended": ended,
        "confidence": alert.confidence,
        "count": alert.count or 0,
        "clip_alert": alert.id if alert.clip and _REQUESTABLE_ID.fullmatch(alert.id) else None,
    }
    counted = alert.kind == "species" and not alert.test
    known = db.execute(_FIND, facts).fetchone()
    if known is None:
        (facts["id"],) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM incidents").fetchone()
        db.execute(_OPEN, facts)
        opened = db.execute(_OPEN_EVENT, facts)
        if counted:
            species.tally(db, alert.label, began_ms, 1)
        return opened.lastrowid or 0
    db.execute(_FOLD, facts | {"id": known["id"]})
    db.execute("UPDATE events SET last_ms = ?1 WHERE id = ?2 AND last_ms < ?1", (last_ms, known["event"]))
    if counted and known["verdict"] != "false" and began_ms < known["began_ms"]:
        species.tally(db, alert.label, known["began_ms"], -1)
        species.tally(db, alert.label, began_ms, 1)
    return int(known["id"])


def latest_alerts_json(db: Connection, limit: int) -> str:
    """A JSON array of the alerts that arrived last, the latest first."""
    (bodies,) = db.execute(
        "SELECT group_concat(body) FROM (SELECT body FROM alerts ORDER BY arrival DESC LIMIT ?)", (limit,)
    ).fetchone()
    return f"[{bodies or ''}]"
