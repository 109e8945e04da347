"""Delivering one target's notices. Each target has its own thread, so a dead one delays no other."""

import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from sqlite3 import Connection

from edge.mqtt.backoff import Backoff
from edge.station.clock import DAY_MS, now_ms
from edge.station.database import Database, count
from edge.station.forwarding.notices import Notice
from edge.station.forwarding.sending import DeliveryError, Target

log = logging.getLogger(__name__)

GIVE_UP_MS = 7 * DAY_MS
GIVE_UP_TRIES = 100
"""Both must have passed, since a clock can jump by a week."""

_POLL_S = 0.25
_REMEMBERED = 10_000

# Untried notices go first, so that one that is always refused holds up nothing.
_NEXT = """
SELECT *, json_extract(notice, '$.id') AS notice_id, json_extract(notice, '$.follows') AS follows
FROM deliveries AS this WHERE target = ?1 AND json_valid(notice) AND NOT EXISTS (
    SELECT 1 FROM deliveries
    WHERE subject = json_extract(iif(json_valid(this.notice), this.notice, 0), '$.follows') AND +target = ?1
)
ORDER BY tries, threat_ms DESC, id LIMIT 1
"""


class Notifier:
    """`queue` gives the database that holds the notices now, which is another while the disk is full."""

    def __init__(self, queue: Callable[[], Database], name: str, target: Target) -> None:
        self._queue, self._name, self._target = queue, name, target
        self._backoff = Backoff()
        self._retry_at = 0.0
        self._error: str | None = None
        self._delivered: deque[str] = deque(maxlen=_REMEMBERED)
        """What was sent while the disk was full is queued again when there is room."""

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                busy = self.deliver_next()
            except sqlite3.OperationalError:
                busy = False  # the disk is full, which the station reports
            if not busy:
                stop.wait(_POLL_S)

    def deliver_next(self) -> bool:
        """Try one notice, if one is due. True if it was taken."""
        database = self._queue()
        with database.reading() as db:
            delivery = db.execute(_NEXT, (self._name,)).fetchone()
            if delivery is None or not self._is_due(delivery):
                return False
            query = "SELECT notice, receipt FROM receipts WHERE target = ? AND notice IN (?, ?)"
            receipts = dict(
                db.execute(query, (self._name, delivery["notice_id"], delivery["follows"])).fetchall()
            )
        error = None if delivery["notice_id"] in self._delivered else self._send(delivery["notice"], receipts)
        with database.writing() as db:
            db.executemany(
                "REPLACE INTO receipts VALUES (?, ?, ?)", [(self._name, *each) for each in receipts.items()]
            )
            given_up = delivery["tries"] >= GIVE_UP_TRIES and now_ms() - delivery["queued_ms"] > GIVE_UP_MS
            if error and not given_up:
                db.execute(
                    "UPDATE deliveries SET tries = tries + 1, error = ? WHERE id = ?", (error, delivery["id"])
                )
            else:
                db.execute("DELETE FROM deliveries WHERE id = ?", (delivery["id"],))
                if error:
                    count(db, "undelivered")
        return error is None

    def _is_due(self, delivery: sqlite3.Row) -> bool:
        """A new notice does not wait out the back-off."""
        return not delivery["tries"] or time.monotonic() >= self._retry_at

    def _send(self, body: str, receipts: dict[str, str]) -> str | None:
        """Returns the error, if any."""
        try:
            notice = Notice.model_validate_json(body)
            self._target.send(notice, receipts)
        except DeliveryError as failure:
            error = str(failure)
        except Exception as failure:
            # A library's own words may hold the address.
            error = f"sending failed ({type(failure).__name__})"
        else:
            self._backoff.reset()
            self._retry_at, self._error = 0, None
            self._delivered.append(notice.id)
            return None
        self._retry_at = time.monotonic() + self._backoff.next_s()
        if error != self._error:
            log.warning("%s: %s; trying again", self._name, error)
        self._error = error
        return error


def drop_other_targets(db: Connection, names: Collection[str]) -> None:
    """Forget what was waiting for targets that have left the YAML."""
    db.execute(f"DELETE FROM deliveries WHERE target NOT IN ({', '.join('?' * len(names))})", tuple(names))
