"""Folding alerts into incidents. Phases may come in any order, and the end may never come.

A verdict covers only what the ranger had seen, and a notice only what had been heard. So what a node hears
after a verdict, and a shot that stands apart in a long incident, is a further part of it, in a new event.
"""

import re
from datetime import timedelta
from sqlite3 import Connection, Row
from typing import Any

from edge.detectors.kinds import THREATS
from edge.mqtt.messages.alert import Alert
from edge.station import shots, species
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS, believable_ms, to_ms
from edge.station.location.store import note_onsets

_REQUESTABLE_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_LONGEST_MS = 30 * DAY_MS
_WINDOW_MS = 10_000
"""An incident's last window may reach this far past the sound."""
_LONGEST_SHOOTING_MS = 30 * MINUTE_MS
_SAW_HIT_MS = 2000
_SAW_UPDATE_MS = 10 * MINUTE_MS

_PARTS = """
SELECT incidents.*, verdict, category, coalesce(verdict_ms, events.last_ms) AS verdict_ms
FROM incidents JOIN events ON events.id = event
WHERE (name, node, incidents.kind, incidents.label, incidents.test) = (?, ?, ?, ?, ?) ORDER BY part
"""
_OPEN = """
INSERT INTO incidents (
    id, event, node, name, kind, label, test, began_ms, last_ms, synced, ended, confidence, count, clip_alert,
    part, possible, latitude, longitude, alerts, claimed_ms, lateness_ms, seq
) VALUES (
    :id, :id, :node, :name, :kind, :label, :test, :began_ms, :last_ms, :synced, :ended, :confidence, :count,
    :clip, :part, :possible,
    (SELECT latitude FROM nodes WHERE id = :node), (SELECT longitude FROM nodes WHERE id = :node),
    NOT :ended, :claimed_ms, :lateness_ms, :seq
)
"""
_OPEN_EVENT = """
INSERT INTO events (id, kind, label, test, last_ms, arrival, arrived_ms, possible)
VALUES (:id, :kind, :label, :test, :last_ms, :arrival, :arrived_ms, :possible)
"""
_FOLD = """
UPDATE incidents SET
    began_ms = :began_ms, last_ms = :last_ms, synced = :synced, ended = ended OR :ended,
    confidence = max(confidence, :confidence),
    count = iif(possible AND NOT :possible, :count, max(count, :count)),
    clip_alert = coalesce(clip_alert, :clip), possible = possible AND :possible, alerts = alerts + NOT :ended,
    lateness_ms = iif(claimed_ms > :claimed_ms, lateness_ms, :lateness_ms),
    claimed_ms = max(coalesce(claimed_ms, 0), :claimed_ms), seq = coalesce(max(seq, :seq), seq, :seq)
WHERE id = :id
"""
_NEWS = """
UPDATE events SET
    arrival = :arrival, arrived_ms = :arrived_ms, possible = possible AND :possible,
    promoted = iif(:possible, promoted, NULL),
    announced = announced
        AND (:possible OR NOT (possible OR :resumed OR coalesce(withheld, '') IN ('trial', 'muted')))
WHERE id = :event
"""


def record(db: Connection, alert: Alert, arrived_ms: int, neighbours_km: float) -> int | None:
    """Store an alert. Returns its incident, or None if it was stored before."""
    stored = db.execute(
        "INSERT OR IGNORE INTO alerts (id, node, body) VALUES (?, ?, ?)",
        (alert.id, alert.node, alert.encode().decode()),
    )
    return fold(db, alert, stored.lastrowid or 0, arrived_ms, neighbours_km) if stored.rowcount else None


def fold(db: Connection, alert: Alert, arrival: int, arrived_ms: int, neighbours_km: float) -> int:
    """Add a stored alert to its incident, which is returned."""
    alert = _at_last_round(alert)
    key = alert.incident, alert.node, alert.kind, alert.label, bool(alert.test)
    parts = db.execute(_PARTS, key).fetchall()
    part = _part_for(alert, parts)
    earlier = [each for each in parts if part is None or each["part"] < part["part"]]
    facts = _facts(alert, earlier, arrived_ms) | {"arrival": arrival}
    if part is None:
        incident = _open(db, alert, facts, earlier)
    else:
        incident = part["id"]
        _extend(db, alert, facts, part)
    if facts["clip"]:
        db.execute(
            "INSERT OR IGNORE INTO incident_clips VALUES (?, ?, ?, ?, ?)",
            (incident, alert.id, facts["last_ms"], alert.confidence, not (part and part["verdict"])),
        )
    if alert.common_name:
        db.execute("INSERT OR IGNORE INTO common_names VALUES (?, ?)", (alert.label, alert.common_name))
    note_onsets(db, incident, alert)
    if alert.kind == "gunshot" and alert.phase != "end" and alert.clock == "synced" and not alert.test:
        shots.record(db, incident, alert.node, to_ms(alert.time), neighbours_km)
    return incident


def latest_alerts_json(db: Connection, limit: int) -> str:
    """A JSON array of the alerts that arrived last, the latest first."""
    (bodies,) = db.execute(
        "SELECT group_concat(body) FROM (SELECT body FROM alerts ORDER BY arrival DESC LIMIT ?)", (limit,)
    ).fetchone()
    return f"[{bodies or ''}]"


def _at_last_round(alert: Alert) -> Alert:
    """An update that was held back is dated by its first round, but has the score and clip of its last."""
    onsets_ms = alert.onsets_ms or (0,)
    if alert.phase != "update" or (last_ms := round(max(onsets_ms))) < _WINDOW_MS:
        return alert
    time = alert.time + timedelta(milliseconds=last_ms)
    return alert.model_copy(update={"time": time, "onsets_ms": tuple(each - last_ms for each in onsets_ms)})


def _part_for(alert: Alert, parts: list[Row]) -> Row | None:
    """None if the alert opens a part."""
    if not parts or alert.kind not in THREATS or alert.test:
        return parts[-1] if parts else None
    last = parts[-1]
    if last["possible"] and not alert.possible:
        prompt = _open_ms(alert, last) < shots.SAME_SOUND_MS
        return last if (prompt or alert.kind == "chainsaw") and not last["verdict"] else None
    if alert.phase == "end":
        return None if last["verdict"] and _went_on(alert, parts) else last
    for number, part in enumerate(parts, 1):
        if (alert.possible or not part["possible"]) and _is_older(alert, parts[:number]):
            return part
    after_its_end = last["ended"] and to_ms(alert.time) - (last["claimed_ms"] or 0) > HOUR_MS
    return None if last["verdict"] or after_its_end or _is_another_shot(alert, parts) else last


def _open_ms(alert: Alert, part: Row) -> int:
    """From the part's beginning to the alert, by the node's clock."""
    step_ms = to_ms(alert.time) - (part["claimed_ms"] or to_ms(alert.time))
    return int(part["last_ms"] - part["began_ms"] + step_ms)


def _is_another_shot(alert: Alert, parts: list[Row]) -> bool:
    """Rain or a knocking branch can keep an incident open all night, and must not hide a real shot in it."""
    if alert.kind != "gunshot" or alert.possible:
        return False
    is_peak = max(alert.peak or 0, alert.confidence) > max(part["confidence"] for part in parts)
    return _open_ms(alert, parts[-1]) >= (shots.SAME_SOUND_MS if is_peak else _LONGEST_SHOOTING_MS)


def _is_older(alert: Alert, parts: list[Row]) -> bool:
    """Whether the node raised this before something in the last of `parts`. Its clock may have gone back."""
    part = parts[-1]
    if alert.possible and not part["possible"]:
        return not part["verdict"] or to_ms(alert.time) <= (part["claimed_ms"] or 0)
    if alert.seq and part["seq"]:
        return bool(alert.seq < part["seq"])
    return to_ms(alert.time) < (part["claimed_ms"] or 0) and (alert.count or 0) <= _counted(alert, parts)


def _went_on(end: Alert, parts: list[Row]) -> bool:
    """Whether an end tells of a sound that the verdict on the last part did not cover."""
    part = parts[-1]
    if end.count and part["count"] and end.count <= _counted(end, parts):
        return False
    trusted = end.clock == "synced" and 0 <= part["lateness_ms"] < HOUR_MS
    lateness_ms = 0 if trusted else part["lateness_ms"]
    return bool(to_ms(end.time) + lateness_ms > part["verdict_ms"] + _WINDOW_MS)


def _counted(alert: Alert, parts: list[Row]) -> int:
    """A node counts each level's hits from the incident's start."""
    return sum(part["count"] for part in parts if part["possible"] == bool(alert.possible))


def _facts(alert: Alert, earlier: list[Row], arrived_ms: int) -> dict[str, Any]:
    """The incident, were this alert all that is known of it after the `earlier` parts."""
    last_ms = believable_ms(alert.time, alert.clock, arrived_ms)
    ended = alert.phase == "end"
    # An end tells when the incident began, in case the start is late or lost.
    duration_ms = round(min(max((alert.duration_s or 0) * 1000, 0), _LONGEST_MS)) * (ended and not earlier)
    # A node's peak is of all parts together.
    peak = max(alert.peak or 0, alert.confidence)
    if peak <= max((part["confidence"] for part in earlier), default=0):
        peak = 0 if ended else alert.confidence
    return {
        "node": alert.node,
        "name": alert.incident,
        "kind": alert.kind,
        "label": alert.label,
        "test": bool(alert.test),
        "began_ms": max(last_ms - duration_ms, 0),
        "last_ms": last_ms,
        "synced": alert.clock == "synced",
        "ended": ended,
        "confidence": peak,
        "count": max((alert.count or 0) - _counted(alert, earlier), 0),
        "clip": alert.id if alert.clip and _REQUESTABLE_ID.fullmatch(alert.id) else None,
        "possible": bool(alert.possible) and alert.kind in THREATS and not alert.test,
        "claimed_ms": to_ms(alert.time),
        "lateness_ms": arrived_ms - to_ms(alert.time),
        "seq": alert.seq,
        "arrived_ms": arrived_ms,
    }


def _open(db: Connection, alert: Alert, facts: dict[str, Any], earlier: list[Row]) -> int:
    (incident,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM incidents").fetchone()
    part = earlier[-1]["part"] + 1 if earlier else 1
    facts = facts | {"id": incident, "part": part, "confidence": facts["confidence"] or alert.confidence}
    db.execute(_OPEN, facts)
    db.execute(_OPEN_EVENT, facts)
    if earlier:
        db.execute("UPDATE incidents SET ended = 1 WHERE id = ?", (earlier[-1]["id"],))
    if alert.kind == "species" and not alert.test:
        species.tally(db, alert.label, facts["began_ms"], 1)
    return int(incident)


def _extend(db: Connection, alert: Alert, facts: dict[str, Any], part: Row) -> None:
    if alert.possible and not part["possible"]:
        return  # it waited behind the sure start
    began_ms, last_ms, synced = _span(facts, part)
    facts = facts | {"began_ms": began_ms, "last_ms": last_ms, "synced": synced}
    facts |= {"id": part["id"], "event": part["event"], "resumed": _resumes(alert, facts, part)}
    db.execute(_FOLD, facts)
    db.execute(
        "UPDATE events SET last_ms = (SELECT max(last_ms) FROM incidents WHERE event = ?1) WHERE id = ?1",
        (part["event"],),
    )
    # A faint saw's end can be the first word that it went on, and so promote it.
    may_ring = part["possible"] > facts["possible"] or (part["category"], alert.kind) == (
        "possible",
        "chainsaw",
    )
    if not part["verdict"] and (alert.phase != "end" or may_ring):
        db.execute(_NEWS, facts)
    if alert.kind == "species" and not alert.test and part["verdict"] != "false":
        species.tally(db, alert.label, part["began_ms"], -1)
        species.tally(db, alert.label, began_ms, 1)


def _span(facts: dict[str, Any], part: Row) -> tuple[int, int, bool]:
    """When the part began and was last heard, with this alert, and whether that is by a synced clock."""
    began_ms, last_ms = facts["began_ms"], facts["last_ms"]
    if facts["synced"] and not part["synced"] and began_ms < last_ms:
        return began_ms, last_ms, True
    step_ms = facts["claimed_ms"] - (part["claimed_ms"] or 0)
    if facts["synced"] and part["synced"]:
        if abs(last_ms - part["last_ms"]) > _LONGEST_MS:
            began_ms = last_ms = max(last_ms, part["last_ms"])
        return min(began_ms, part["began_ms"]), max(last_ms, part["last_ms"]), True
    # A wrong clock still measures time, unless it was set meanwhile. Arrivals are later by any delay.
    duration_ms = last_ms - began_ms
    if not duration_ms:
        step_ms = step_ms if abs(step_ms) < DAY_MS else last_ms - part["last_ms"]
        duration_ms = max(part["last_ms"] - part["began_ms"] + max(step_ms, 0), -step_ms)
    began_ms = max(min(part["began_ms"], facts["arrived_ms"] - duration_ms), 0)
    return began_ms, began_ms + duration_ms, False


def _resumes(alert: Alert, facts: dict[str, Any], part: Row) -> bool:
    """Whether a saw has started again. A node that does not say so shows it by how few hits it counted."""
    if alert.kind != "chainsaw" or alert.phase != "update" or alert.test:
        return False
    elapsed_ms, hits = facts["claimed_ms"] - (part["claimed_ms"] or 0), facts["count"] - part["count"]
    return bool(alert.resumed) or (elapsed_ms >= _SAW_UPDATE_MS and 0 < hits * _SAW_HIT_MS < elapsed_ms / 2)
