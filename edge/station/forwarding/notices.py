"""What is worth telling, in words, and the queue of who has yet to be told."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any, Literal
from urllib.parse import quote

from edge.config.station import StationSettings
from edge.detectors.kinds import THREATS, Kind
from edge.mqtt.messages.alert import new_id
from edge.mqtt.messages.fields import Message, Time
from edge.station import fleet
from edge.station.clock import DAY_MS, from_ms
from edge.station.events import Event
from edge.system.csv_cells import one_line

_SILENCES = {
    "deaf": "is deaf: its microphone gives no sound",
    "asleep": "has shut down: its battery is flat",
    "stopped": "was stopped",
    "starting": "has not finished starting",
}


class Notice(Message):
    """As a webhook receives it."""

    v: Literal[1] = 1
    id: str
    """The same on every retry."""
    type: Literal["threat", "test", "silent", "recovered"]
    title: str
    text: str
    time: Time
    nodes: tuple[str, ...] = ()
    kind: Kind | None = None
    confidence: float | None = None
    clock: Literal["synced", "unsynced"] | None = None
    latitude: float | None = None
    longitude: float | None = None
    url: str | None = None


class Announcer:
    """Queues notices inside the transaction that stores their cause, so a crash loses or doubles none."""

    def __init__(self, settings: StationSettings, targets: Sequence[str], created_ms: int) -> None:
        self._settings = settings
        self._targets = targets
        # A new station asks the nodes for all that they hold. That is history, and no reason to wake anyone.
        self._history_ms = created_ms - DAY_MS

    def events(self, db: Connection, events: Iterable[Event], now_ms: int) -> None:
        for event in events:
            if self._targets and (event.kind in THREATS or event.test) and event.last_ms >= self._history_ms:
                self._queue(db, f"event {event.id}", self._threat(event), now_ms, event.began_ms)

    def nodes(self, db: Connection, now_ms: int, connected_ms: int) -> None:
        for node in fleet.take_changes(db, now_ms, connected_ms):
            if self._settings.forward.silent_nodes:
                self._queue(db, f"node {node.id}", self._node(node, now_ms), now_ms)

    def broker(self, db: Connection, reachable: bool, now_ms: int) -> None:
        notice = Notice(
            id=new_id(),
            type="recovered" if reachable else "silent",
            title="The station is receiving again" if reachable else "The station is receiving nothing",
            text="Alerts that were waiting will now arrive."
            if reachable
            else "It cannot reach its broker, so no threat can be reported.",
            time=from_ms(now_ms),
            url=self._link(""),
        )
        self._queue(db, "broker", notice, now_ms)

    def _queue(self, db: Connection, subject: str, notice: Notice, now_ms: int, threat_ms: int = 0) -> None:
        # A retry of "silent" must not land after "recovered".
        db.execute("DELETE FROM deliveries WHERE subject = ?", (subject,))
        db.executemany(
            "INSERT INTO deliveries (target, subject, threat_ms, notice, queued_ms) VALUES (?, ?, ?, ?, ?)",
            [(target, subject, threat_ms, notice.encode().decode(), now_ms) for target in self._targets],
        )

    def _threat(self, event: Event) -> Notice:
        first = event.incidents[0]
        nodes = tuple(dict.fromkeys(incident.node for incident in event.incidents))
        when = self._local(event.began_ms)
        sentences = [
            f"Heard {when}." if first.synced else f"Received {when}; the node's clock is not set.",
            f"Confidence {int(100 * event.confidence)}%.",
            f"Also heard by {', '.join(nodes[1:6])}." * (len(nodes) > 1),
            _place(first.latitude, first.longitude),
        ]
        title = f"{event.kind.capitalize()} at {first.node}"
        if event.test:
            title, sentences = f"TEST: alert from {first.node}", [f"Only a test, sent {when}."]
        identity = json.dumps([first.node, first.name, event.kind, event.test])
        return Notice(
            id=hashlib.sha256(identity.encode()).hexdigest()[:32],
            type="test" if event.test else "threat",
            title=one_line(title),  # it may become an e-mail's header
            text=_joined(sentences),
            time=from_ms(event.began_ms),
            nodes=nodes,
            kind=event.kind,
            confidence=event.confidence,
            clock="synced" if first.synced else "unsynced",
            latitude=first.latitude,
            longitude=first.longitude,
            url=self._link(f"incidents/{event.id}"),
        )

    def _node(self, node: fleet.Node, now_ms: int) -> Notice:
        well = node.condition in fleet.WELL
        news = "is listening again" if well else _SILENCES.get(node.condition, "has gone silent")
        return Notice(
            id=new_id(),
            type="recovered" if well else "silent",
            title=one_line(f"Node {node.id} {news}"),
            text=_joined(
                [f"Last message {self._local(node.heard_ms)}.", _place(node.latitude, node.longitude)]
            ),
            time=from_ms(now_ms),
            nodes=(node.id,),
            latitude=node.latitude,
            longitude=node.longitude,
            url=self._link(f"nodes/{quote(node.id, safe='')}"),
        )

    def _local(self, time_ms: int) -> str:
        return f"{from_ms(time_ms).astimezone(self._settings.timezone):%d %b %H:%M %Z}"

    def _link(self, view: str) -> str | None:
        return self._settings.url and f"{self._settings.url}/#/{view}"


def backlog(db: Connection, target: str) -> dict[str, Any]:
    (waiting,) = db.execute("SELECT count(*) FROM deliveries WHERE target = ?", (target,)).fetchone()
    failed = db.execute(
        "SELECT error FROM deliveries WHERE target = ? AND tries > 0 ORDER BY tries LIMIT 1", (target,)
    ).fetchone()
    return {"target": target, "waiting": waiting, "error": failed and failed["error"]}


def _place(latitude: float | None, longitude: float | None) -> str:
    return "" if latitude is None else f"The node is at {latitude:.5f}, {longitude:.5f}."


def _joined(parts: Iterable[str]) -> str:
    return one_line(" ".join(filter(None, parts)))
