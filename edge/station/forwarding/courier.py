"""Delivering one target's notices. Each target has its own thread, so a dead one delays no other."""

import logging
import sqlite3
import threading
import time
from collections.abc import Collection
from sqlite3 import Connection

from edge.mqtt.backoff import Backoff
from edge.station.clock import DAY_MS, now_ms
from edge.station.database import Database, count
from edge.station.forwarding.notices import Notice
from edge.station.forwarding.targets import DeliveryError, Target

log = logging.getLogger(__name__)

GIVE_UP_MS = 7 * DAY_MS

_POLL_S = 0.5


class Courier:
    def __init__(self, database: Database, name: str, target: Target) -> None:
        self._database, self._name, self._target = database, name, target
        self._backoff = Backoff()
        self._retry_at = 0.0
        self._newest_seen = 0
        self._error: str | None = None
        self._delivered: int | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                busy = self.deliver_next()
            except sqlite3.OperationalError:
                busy = False  # the disk is full, which the link reports
            if not busy:
                stop.wait(_POLL_S)

    def deliver_next(self) -> bool:
        """Try one notice, if one is due. True if it was taken."""
        self._strike_off()
        with self._database.reading() as db:
            # Untried notices go first, so that one that is always refused holds up nothing.
            delivery = db.execute(
                "SELECT * FROM deliveries WHERE target = ? ORDER BY tries, threat_ms DESC, id LIMIT 1",
                (self._name,),
            ).fetchone()
            (newest,) = db.execute("SELECT max(id) FROM deliveries").fetchone()
        # News does not wait out the back-off.
        if delivery is None or (time.monotonic() < self._retry_at and newest <= self._newest_seen):
            return False
        self._newest_seen = newest
        try:
            self._target.send(Notice.model_validate_json(delivery["notice"]))
        except DeliveryError as error:
            self._failed(delivery, str(error))
            return False
        self._backoff.reset()
        self._retry_at, self._error, self._delivered = 0, None, delivery["id"]
        self._strike_off()
        return True

    def _strike_off(self) -> None:
        """Until this has worked nothing more is sent, or a full disk would repeat one notice for ever."""
        if self._delivered is not None:
            with self._database.writing() as db:
                db.execute("DELETE FROM deliveries WHERE id = ?", (self._delivered,))
            self._delivered = None

    def _failed(self, delivery: sqlite3.Row, error: str) -> None:
        self._retry_at = time.monotonic() + self._backoff.next_s()
        if error != self._error:
            log.warning("%s: %s; trying again", self._name, error)
        self._error = error
        with self._database.writing() as db:
            if delivery["tries"] and now_ms() - delivery["queued_ms"] > GIVE_UP_MS:
                db.execute("DELETE FROM deliveries WHERE id = ?", (delivery["id"],))
                count(db, "undelivered")
            else:
                db.execute(
                    "UPDATE deliveries SET tries = tries + 1, error = ? WHERE id = ?", (error, delivery["id"])
                )


def drop_other_targets(db: Connection, names: Collection[str]) -> None:
    """Forget what was waiting for targets that have left the YAML."""
    db.execute(f"DELETE FROM deliveries WHERE target NOT IN ({', '.join('?' * len(names))})", tuple(names))
