"""Messages in: each batch is stored in one transaction, with the notices and requests that it causes."""

import logging
from collections.abc import Iterable
from sqlite3 import Connection

from edge.config.station import StationSettings
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.requests import Reply
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.topics import ClipAudio, OversizedError, WrongNodeError, decode
from edge.station import clips, events, fleet, gaps, incidents, requests, shots
from edge.station.database import Database, count
from edge.station.events import Event
from edge.station.forwarding.notices import Announcer

log = logging.getLogger(__name__)

Publication = tuple[str, bytes]
"""A topic and a payload."""


class Intake:
    def __init__(
        self, database: Database, settings: StationSettings, prefix: str, announcer: Announcer
    ) -> None:
        self._database = database
        self._prefix = prefix
        self._announcer = announcer
        self._neighbours_km = settings.neighbours_km
        # In a share group, the alerts that this station lacks went to another.
        self._gets_everything = settings.share_group is None
        self._logged: set[str] = set()

    def take(self, messages: Iterable[Publication], now_ms: int) -> list[Event]:
        """Returns the new events, once everything is on the disk."""
        with self._database.writing() as db:
            for topic, payload in messages:
                self._message(db, topic, payload, now_ms)
            new = events.take_unannounced(db, now_ms)
            self._announcer.events(db, new, now_ms)
        return new

    def _message(self, db: Connection, topic: str, payload: bytes, now_ms: int) -> None:
        try:
            node, content = decode(self._prefix, topic, payload)
            if isinstance(content, ClipAudio) and not clips.store(db, node, content):
                self._skip(db, "unasked_clip", topic)
        except OversizedError:
            self._skip(db, "oversized", topic)
        except WrongNodeError:
            self._skip(db, "wrong_node", topic)
        except ValueError:
            self._skip(db, "junk", topic)
        else:
            if isinstance(content, list):
                for alert in content:
                    self._alert(db, alert, now_ms)
            elif isinstance(content, Status):
                self._status(db, content, now_ms)
            elif isinstance(content, Reply):
                requests.note_reply(db, node, content)

    def _alert(self, db: Connection, alert: Alert, now_ms: int) -> None:
        if incidents.record(db, alert, now_ms, self._neighbours_km):
            fleet.note_heard(db, alert.node, now_ms)
        else:
            count(db, "repeat")
        if alert.stream and alert.seq and self._gets_everything:
            gaps.note_alert(db, alert.node, alert.stream, alert.seq)

    def _status(self, db: Connection, status: Status, now_ms: int) -> None:
        for incident in fleet.note_status(db, status, now_ms, "live"):
            shots.regroup(db, incident, self._neighbours_km)
        if status.state != "lost":
            requests.note_status(db, status, now_ms)
        if self._gets_everything:
            requests.ask_for_missing(db, status)

    def _skip(self, db: Connection, reason: str, topic: str) -> None:
        count(db, reason)
        if reason not in self._logged:
            self._logged.add(reason)
            log.warning("skipped a message on %.200r (%s); the page counts any more", topic, reason)
