"""A notice, and the queue of who has yet to get it."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any, Literal

from edge.detectors.kinds import Kind
from edge.mqtt.messages.fields import Message, Time


class Notice(Message):
    """As a webhook receives it."""

    v: Literal[1] = 1
    id: str
    """The same on every retry."""
    type: Literal["threat", "located", "sound", "test", "silent", "recovered"]
    title: str
    text: str
    time: Time
    nodes: tuple[str, ...] = ()
    kind: Kind | None = None
    label: str | None = None
    confidence: float | None = None
    clock: Literal["synced", "unsynced"] | None = None
    latitude: float | None = None
    longitude: float | None = None
    url: str | None = None
    event: int | None = None
    events: int | None = None
    """How many a summary stands for. The other fields are then the latest one's."""
    promoted: str | None = None
    follows: str | None = None
    """The id of the notice that a position belongs to."""
    source_latitude: float | None = None
    source_longitude: float | None = None
    source_error_m: float | None = None


def queue(
    db: Connection, targets: Iterable[str], notice: Notice, now_ms: int, subject: str = "", threat_ms: int = 0
) -> None:
    """It replaces what still waits on the same `subject`: a retry of "silent" must not follow "recovered"."""
    subject = subject or notice.id
    for target in targets:
        db.execute("DELETE FROM deliveries WHERE subject = ? AND +target = ?", (subject, target))
        db.execute(
            "INSERT INTO deliveries (target, subject, threat_ms, notice, queued_ms) VALUES (?, ?, ?, ?, ?)",
            (target, subject, threat_ms, notice.encode().decode(), now_ms),
        )


def backlog(db: Connection, target: str) -> dict[str, Any]:
    (waiting,) = db.execute("SELECT count(*) FROM deliveries WHERE target = ?", (target,)).fetchone()
    failed = db.execute(
        "SELECT error FROM deliveries WHERE target = ? AND tries > 0 ORDER BY tries LIMIT 1", (target,)
    ).fetchone()
    return {"target": target, "waiting": waiting, "error": failed and failed["error"]}
