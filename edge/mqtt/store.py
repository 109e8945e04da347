"""The outbox's SQLite file. Errors are left to the caller."""

import contextlib
import json
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from pathlib import Path

from edge.detectors.kinds import THREATS, Kind
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.fields import iso
from edge.system.errors import InputError

FORMAT = 1
FILE_NAME = "outbox.db"

_SCHEMA = f"""
BEGIN;
CREATE TABLE outbox (stream TEXT NOT NULL, given_up INTEGER NOT NULL);
CREATE TABLE alerts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    state INTEGER NOT NULL,
    body TEXT NOT NULL,  -- the alert's JSON, less stream and seq
    boot TEXT,           -- while the time is unsynced: the boot's id, and seconds since that boot
    boot_s REAL
);
CREATE INDEX by_state ON alerts (state, kind, seq);
CREATE INDEX unsynced ON alerts (boot) WHERE boot IS NOT NULL;
PRAGMA user_version = {FORMAT};
"""


class Delivery(IntEnum):
    WAITING = 0
    SENT = 1
    LOCAL = 2
    """Raised with no broker set. It is never sent, since stale threats would be false alarms."""


_GIVE_UP_ORDER: tuple[tuple[Delivery, Sequence[Kind]], ...] = (
    (Delivery.SENT, ["species", "sound"]),
    (Delivery.LOCAL, ["species", "sound"]),
    (Delivery.SENT, THREATS),
    (Delivery.WAITING, ["species"]),
    (Delivery.WAITING, ["sound"]),
    (Delivery.LOCAL, THREATS),
    (Delivery.WAITING, THREATS),
)


@dataclass(frozen=True)
class Entry:
    alert: Alert
    delivery: Delivery = Delivery.WAITING
    boot: str | None = None
    boot_s: float | None = None


class Store:
    def __init__(self, path: Path, read_only: bool = False) -> None:
        uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
        self._db = sqlite3.connect(uri, uri=True, timeout=2, check_same_thread=False)
        try:
            version = self._one("PRAGMA user_version")
            if version > FORMAT:
                raise InputError(f"{path} has outbox format {version}; upgrade forest-edge to read it")
            if not read_only:
                self._prepare(version)
            self.stream: str = self._db.execute("SELECT (SELECT stream FROM outbox)").fetchone()[0]
            self._rows = 0 if read_only else self._one("SELECT count(*) FROM alerts")
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def add(self, entries: Sequence[Entry], max_rows: int) -> list[Alert]:
        """Commit the entries, and return their alerts, numbered."""
        alerts = []
        with self._db:
            for entry in entries:
                body = entry.alert.model_dump_json(exclude_none=True, exclude={"stream", "seq"})
                seq = self._db.execute(
                    "INSERT INTO alerts (kind, state, body, boot, boot_s) VALUES (?, ?, ?, ?, ?)",
                    (entry.alert.kind, entry.delivery, body, entry.boot, entry.boot_s),
                ).lastrowid
                alerts.append(entry.alert.model_copy(update={"stream": self.stream, "seq": seq}))
            removed = self._give_up(self._rows + len(entries) - max_rows)
        self._rows += len(entries) - removed
        return alerts

    def forget_sent(self, count: int) -> None:
        """Free pages for new alerts, at no loss."""
        with self._db:
            removed = self._remove(Delivery.SENT, ["species", "sound", *THREATS], count)
        self._rows -= removed

    def waiting(self, kind: Kind, after_seq: int, limit: int, skip: set[int]) -> list[Alert]:
        rows = self._db.execute(
            "SELECT seq, body FROM alerts WHERE state = 0 AND kind = ? AND seq > ?"
            " AND seq NOT IN (SELECT value FROM json_each(?)) ORDER BY seq LIMIT ?",
            (kind, after_seq, json.dumps(list(skip)), limit),
        )
        return [self._alert(seq, body) for seq, body in rows.fetchall()]

    def mark_sent(self, seqs: Iterable[int]) -> None:
        with self._db:
            self._db.executemany("UPDATE alerts SET state = 1 WHERE seq = ?", [(seq,) for seq in seqs])

    def requeue(self, ranges: Iterable[tuple[int, int]]) -> int:
        with self._db:
            query = "UPDATE alerts SET state = 0 WHERE +state = 1 AND seq BETWEEN ? AND ?"
            return self._db.executemany(query, ranges).rowcount

    def correct_times(self, boot: str, time_of: Callable[[float], datetime]) -> None:
        self._db.create_function("time_of", 1, lambda boot_s: iso(time_of(boot_s)))
        with self._db:
            self._db.execute(
                "UPDATE alerts SET body = json_set(body, '$.time', time_of(boot_s), '$.clock', 'synced'),"
                " boot = NULL, boot_s = NULL WHERE boot = ? AND json_valid(body)",
                (boot,),
            )

    @property
    def last_seq(self) -> int:
        return self._one("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")

    def tally(self) -> tuple[int, int, int]:
        """How many wait, the last seq before the first of them, and how many were given up."""
        count, first = self._db.execute("SELECT count(*), min(seq) FROM alerts WHERE state = 0").fetchone()
        return count, first - 1 if count else self.last_seq, self._one("SELECT given_up FROM outbox")

    def newest(self, kinds: Sequence[str], limit: int) -> Iterator[Entry]:
        """The last `limit` entries, oldest first."""
        rows = self._db.execute(
            "SELECT seq, body, state FROM alerts WHERE +kind IN (SELECT value FROM json_each(:kinds))"
            " AND seq >= (SELECT min(seq) FROM (SELECT seq FROM alerts"
            " WHERE +kind IN (SELECT value FROM json_each(:kinds)) ORDER BY seq DESC LIMIT :limit))"
            " ORDER BY seq",
            {"kinds": json.dumps(kinds), "limit": limit},
        )
        return (Entry(self._alert(seq, body), Delivery(state)) for seq, body, state in rows)

    def salvage(self) -> Iterator[Entry]:
        """Every undelivered entry that can still be read, a row at a time to step over bad pages."""
        last = 0
        for query in ("SELECT max(seq) FROM sqlite_sequence", "SELECT max(seq) FROM alerts"):
            with contextlib.suppress(sqlite3.Error):
                last = last or self._one(query) or 0
        for seq in range(1, last + 1):
            with contextlib.suppress(sqlite3.Error, ValueError):
                query = "SELECT body, state, boot, boot_s FROM alerts WHERE seq = ? AND state != 1"
                for body, state, boot, boot_s in self._db.execute(query, (seq,)).fetchall():
                    yield Entry(Alert.model_validate_json(body), Delivery(state), boot, boot_s)

    def _prepare(self, version: int) -> None:
        # FULL syncs the log at every commit: an alert that was stored survives a power cut.
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY"
        )
        if version == 0:
            first_row = f"INSERT INTO outbox VALUES ('{secrets.token_hex(4)}', 0); COMMIT;"
            self._db.executescript(_SCHEMA + first_row)

    def _give_up(self, count: int) -> int:
        removed = 0
        for delivery, kinds in _GIVE_UP_ORDER:
            if removed >= count:
                break
            rows = self._remove(delivery, kinds, count - removed)
            if rows and delivery != Delivery.SENT:
                self._db.execute("UPDATE outbox SET given_up = given_up + ?", (rows,))
            removed += rows
        return removed

    def _remove(self, delivery: Delivery, kinds: Sequence[Kind], count: int) -> int:
        query = "SELECT seq FROM alerts WHERE state = ? AND kind = ? ORDER BY seq LIMIT ?"
        oldest = sorted(row for kind in kinds for row in self._db.execute(query, (delivery, kind, count)))
        self._db.executemany("DELETE FROM alerts WHERE seq = ?", oldest[:count])
        return len(oldest[:count])

    def _alert(self, seq: int, body: str) -> Alert:
        try:
            return Alert.model_validate_json(body).model_copy(update={"stream": self.stream, "seq": seq})
        except ValueError as error:
            raise sqlite3.DatabaseError(f"alert {seq} is unreadable") from error

    def _one(self, query: str) -> int:
        value: int = self._db.execute(query).fetchone()[0]
        return value
