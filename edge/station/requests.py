"""What the station has asked of nodes. A request is stored first, and sent until it is answered."""

from collections.abc import Mapping
from sqlite3 import Connection, Row
from typing import Any

from edge.config.detect import Detect
from edge.mqtt.messages.alert import new_id
from edge.mqtt.messages.requests import ClipRequest, Reply, Request, ResendRequest, SettingsRequest
from edge.mqtt.messages.status import Status
from edge.station import gaps
from edge.station.clock import MINUTE_MS

_RUNS_PER_REQUEST = 200
_REMIND_AFTER_MS = 10 * MINUTE_MS
_MAX_REMINDERS = 5


def ask_for_clip(db: Connection, node: str, alert: str) -> None:
    earlier = latest(db, node, "clip", alert)
    if earlier is None or earlier["state"] != "waiting":
        _forget(db, node, "clip", alert)
        _queue(db, node, ClipRequest(id=new_id(), alert=alert), alert)


def ask_for_settings(db: Connection, node: str, detect: Mapping[str, Detect | None]) -> None:
    """An unanswered request is folded into this one: sent again later, it would undo it."""
    earlier = latest(db, node, "settings")
    merged: dict[str, dict[str, Any] | None] = {}
    if earlier and earlier["state"] == "waiting":
        merged |= SettingsRequest.model_validate_json(earlier["body"]).detect
    for label, entry in detect.items():
        merged[label] = (merged.get(label) or {}) | entry.model_dump(exclude_none=True) if entry else None
    _forget(db, node, "settings")
    _queue(db, node, SettingsRequest(id=new_id(), detect=merged))


def ask_for_missing(db: Connection, status: Status) -> None:
    if status.stream is None or status.sent_through is None:
        return
    runs = gaps.note_status(db, status.node, status.stream, status.sent_through)
    if not runs:
        _forget(db, status.node, "resend", status.stream)
    elif latest(db, status.node, "resend", status.stream) is None:
        for start in range(0, len(runs), _RUNS_PER_REQUEST):
            ranges = tuple(sorted(runs[start : start + _RUNS_PER_REQUEST]))
            _queue(
                db,
                status.node,
                ResendRequest(id=new_id(), stream=status.stream, ranges=ranges),
                status.stream,
            )


def latest(db: Connection, node: str, type_: str, subject: str = "") -> Row | None:
    row: Row | None = db.execute(
        "SELECT * FROM requests WHERE (node, type, subject) = (?, ?, ?)", (node, type_, subject)
    ).fetchone()
    return row


def note_reply(db: Connection, node: str, reply: Reply) -> None:
    request = db.execute(
        "SELECT * FROM requests WHERE id = ? AND node = ? AND state != 'confirmed'", (reply.request, node)
    ).fetchone()
    if request is None:
        return
    if request["type"] == "resend":
        hopeful = reply.ok and reply.resent != 0
        gaps.note_answer(db, node, ResendRequest.model_validate_json(request["body"]), hopeful)
        db.execute("DELETE FROM requests WHERE id = ?", (reply.request,))
    else:
        state = "accepted" if reply.ok else "failed"
        db.execute(
            "UPDATE requests SET state = ?, error = ? WHERE id = ?", (state, reply.error, reply.request)
        )


def note_status(db: Connection, status: Status, now_ms: int) -> None:
    """A node that is in touch, and has long had a request, must have missed it."""
    db.execute(
        "UPDATE requests SET state = 'confirmed', error = NULL WHERE id = ? AND node = ?",
        (status.settings_request, status.node),
    )
    unanswered = db.execute(
        "SELECT id, reminders FROM requests WHERE node = ? AND state = 'waiting' AND sent_ms < ?",
        (status.node, now_ms - _REMIND_AFTER_MS),
    )
    for request, reminders in unanswered.fetchall():
        if reminders < _MAX_REMINDERS:
            db.execute(
                "UPDATE requests SET sent_ms = NULL, reminders = reminders + 1 WHERE id = ?", (request,)
            )
        else:
            note_reply(db, status.node, Reply(request=request, ok=False, error="the node does not answer"))


def take_unsent(db: Connection, now_ms: int) -> list[Row]:
    return db.execute(
        """
        UPDATE requests SET sent_ms = ? WHERE sent_ms IS NULL AND state = 'waiting'
        RETURNING id, node, body
        """,
        (now_ms,),
    ).fetchall()


def send_again(db: Connection) -> None:
    """After a new connection: the broker may have crashed with a request or its answer."""
    db.execute("UPDATE requests SET sent_ms = NULL WHERE state = 'waiting'")


def _queue(db: Connection, node: str, request: Request, subject: str = "") -> None:
    db.execute(
        "INSERT INTO requests (id, node, type, subject, body) VALUES (?, ?, ?, ?, ?)",
        (request.id, node, request.type, subject, request.model_dump_json()),
    )


def _forget(db: Connection, node: str, type_: str, subject: str = "") -> None:
    db.execute("DELETE FROM requests WHERE (node, type, subject) = (?, ?, ?)", (node, type_, subject))
