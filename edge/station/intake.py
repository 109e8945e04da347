"""Messages in: each batch is stored in one transaction, with the notices and requests that it causes."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import NamedTuple

from edge.config.station import StationSettings
from edge.detectors.kinds import THREATS
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.requests import Reply
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.topics import ClipAudio, OversizedError, WrongNodeError, decode
from edge.station import clips, events, fleet, gaps, incidents, promotion, requests, shots
from edge.station.database import Database, count, is_damage
from edge.station.events import Event
from edge.station.fleet import Freshness
from edge.station.forwarding.announcer import Announcer

log = logging.getLogger(__name__)

Incoming = tuple[str, bytes]
"""A topic and a payload."""


class Retained(NamedTuple):
    """The broker's copy of a message that may be of any age."""

    topic: str
    payload: bytes


class Intake:
    """A message that fails is skipped, or the broker would deliver it again after every restart."""

    def __init__(
        self, database: Database, settings: StationSettings, prefix: str, announcer: Announcer
    ) -> None:
        self.database = database
        self._prefix = prefix
        self._announcer = announcer
        self._neighbours_km = settings.neighbours_km
        # In a share group, the alerts that this station lacks went to another.
        self._gets_everything = settings.share_group is None
        self._logged: set[str] = set()
        self._alerted: set[int] = set()
        """The threat incidents that the present batch has added to."""

    def take(self, messages: Iterable[Incoming], now_ms: int, queued: bool = False) -> list[Event]:
        """Returns the events that are new or newly sure, once everything is on the disk.

        With no messages it does what has fallen due. `queued` messages may have waited at the broker.
        """
        with self.database.writing() as db:
            self._alerted.clear()
            for message in messages:
                freshness: Freshness = (
                    "retained" if isinstance(message, Retained) else "queued" if queued else "live"
                )
                self._message(db, *message, now_ms, freshness)
            with self._survived(db, "promotion"):
                promotion.review(db, now_ms, self._neighbours_km)
            new = events.take_unannounced(db, now_ms)
            self._announce(db, new, now_ms)
            with self._survived(db, "follow-ups"):
                self._announcer.alerts(db, sorted(self._alerted), now_ms)
                self._announcer.timers(db, now_ms)
        return new

    def _announce(self, db: Connection, new: list[Event], now_ms: int) -> None:
        with self._survived(db, "notices"):
            self._announcer.events(db, new, now_ms)
            return
        for event in new:
            with self._survived(db, f"the notice of event {event.id}"):
                self._announcer.events(db, [event], now_ms)

    def _message(self, db: Connection, topic: str, payload: bytes, now_ms: int, freshness: Freshness) -> None:
        try:
            node, content = decode(self._prefix, topic, payload)
            if isinstance(content, ClipAudio) and not clips.store(db, node, content):
                self._skip(db, "unasked_clip", topic)
        except OversizedError:
            self._skip(db, "oversized", topic)
        except WrongNodeError:
            self._skip(db, "wrong_node", topic)
        except (ValueError, OverflowError):
            self._skip(db, "junk", topic)
        else:
            for item in content if isinstance(content, list) else [content]:
                with self._survived(db, topic):
                    if isinstance(item, Alert):
                        self._alert(db, item, now_ms)
                    elif isinstance(item, Status):
                        self._status(db, item, now_ms, freshness)
                    elif isinstance(item, Reply):
                        requests.note_reply(db, node, item)

    def _alert(self, db: Connection, alert: Alert, now_ms: int) -> None:
        incident = incidents.record(db, alert, now_ms, self._neighbours_km)
        if incident is None:
            count(db, "repeat")
        else:
            fleet.note_heard(db, alert.node, now_ms)
            if alert.kind in THREATS:
                self._alerted.add(incident)
            if alert.possible:
                promotion.schedule(db, incident, now_ms)
        if alert.stream and alert.seq and self._gets_everything:
            gaps.note_alert(db, alert.node, alert.stream, alert.seq)

    def _status(self, db: Connection, status: Status, now_ms: int, freshness: Freshness) -> None:
        for incident in fleet.note_status(db, status, now_ms, freshness):
            self._alerted.add(incident)
            shots.regroup(db, incident, self._neighbours_km)
            promotion.schedule(db, incident, now_ms)
        if status.state != "lost":
            requests.note_status(db, status, now_ms)
        if self._gets_everything:
            requests.ask_for_missing(db, status)

    @contextmanager
    def _survived(self, db: Connection, what: str) -> Iterator[None]:
        """A fault of the code undoes only this step. One of the disk ends the batch."""
        db.execute("SAVEPOINT step")
        try:
            yield
        except Exception as error:
            if isinstance(error, sqlite3.OperationalError) or is_damage(error):
                raise
            db.execute("ROLLBACK TO step")
            self._skip(db, "failed", what, error)
        db.execute("RELEASE step")

    def _skip(self, db: Connection, reason: str, what: str, error: Exception | None = None) -> None:
        count(db, reason)
        if reason not in self._logged:
            self._logged.add(reason)
            log.warning("skipped %.200r (%s); the page counts any more", what, reason, exc_info=error)
