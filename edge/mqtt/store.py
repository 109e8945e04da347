"""The outbox's SQLite file. Errors are left to the caller."""

import contextlib
import functools
import json
import re
import secrets
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from pathlib import Path

from edge.detectors.kinds import THREATS, Kind
from edge.mqtt.messages.alert import Alert
from edge.mqtt.messages.fields import iso
from edge.system.database_files import connect, open_to_read

FORMAT = 1
"""A new format must change the schema's text: that tells it from a damaged version number."""
FILE_NAME = "outbox.db"

_SCHEMA = """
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
"""

# A receiver counts a missing number as a lost alert, so one that may never be sent gets no number.
# Its `seq` is negative instead: the last number given, shifted up by these bits, plus a count.
_UNNUMBERED_BITS = 24
_ORDER = f"iif(seq > 0, seq << {_UNNUMBERED_BITS}, -seq)"


class Delivery(IntEnum):
    WAITING = 0
    SENT = 1
    LOCAL = 2
    """Raised with no broker set. It is never sent, since stale threats would be false alarms."""
    POSSIBLE = 3
    """A possible threat, waiting for room on the link."""


_GIVE_UP_ORDER: tuple[tuple[Delivery, Sequence[Kind]], ...] = (
    (Delivery.SENT, ["species", "sound"]),
    (Delivery.LOCAL, ["species", "sound"]),
    (Delivery.SENT, THREATS),
    (Delivery.WAITING, ["species"]),
    (Delivery.POSSIBLE, THREATS),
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

    def __post_init__(self) -> None:
        if self.alert.possible and self.delivery == Delivery.WAITING:
            object.__setattr__(self, "delivery", Delivery.POSSIBLE)


class NewerFormatError(sqlite3.Error):
    pass


class Store:
    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.read_only = read_only
        self._db = open_to_read(path) if read_only else connect(path)
        try:
            self._check_format()
            self.stream: str = self._db.execute("SELECT (SELECT stream FROM outbox)").fetchone()[0]
            self._rows = self._one("SELECT count(*) FROM alerts")
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def verify(self) -> None:
        """Damage to an index raises no error by itself: it only hides alerts."""
        [finding] = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        if finding != "ok":
            raise sqlite3.DatabaseError(finding.splitlines()[-1])
        if not (re.fullmatch("[0-9a-f]{8}", str(self.stream)) and self._counters_are_sound()):
            raise sqlite3.DatabaseError("its counters are wrong")

    def add(self, entries: Sequence[Entry], max_rows: int) -> list[Alert]:
        """Commit the entries, and return their alerts, numbered."""
        with self._db:
            alerts = [self._numbered(entry.alert, self._insert(entry)) for entry in entries]
            removed = self._give_up(self._rows + len(entries) - max_rows)
        self._rows += len(entries) - removed
        return alerts

    def count_as_given_up(self, count: int) -> None:
        with self._db:
            self._db.execute("UPDATE outbox SET given_up = given_up + ?", (count,))

    def lacks(self, entries: Iterable[Entry]) -> list[Entry]:
        missing = {entry.alert.id: entry for entry in entries}
        if missing:
            for (id_,) in self._db.execute("SELECT json_extract(body, '$.id') FROM alerts"):
                missing.pop(id_, None)
        return list(missing.values())

    def forget_sent(self, count: int) -> None:
        """Free pages for new alerts, at no loss."""
        with self._db:
            removed = self._remove(Delivery.SENT, ["species", "sound", *THREATS], count)
        self._rows -= removed

    def waiting(
        self, delivery: Delivery, kind: Kind, after_seq: int, limit: int, skip: Collection[int]
    ) -> list[tuple[int, Alert]]:
        """With their rows' `seq`. Numbered alerts come oldest first, and the others newest first."""
        rows = self._db.execute(
            "SELECT seq, body FROM alerts WHERE state = ? AND kind = ? AND seq > ?"
            " AND seq NOT IN (SELECT value FROM json_each(?)) ORDER BY seq LIMIT ?",
            (delivery, kind, after_seq or -(2**63), json.dumps(list(skip)), limit),
        )
        return [(seq, self._alert(seq, body)) for seq, body in rows.fetchall()]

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

    def tally(self) -> tuple[int, int, int, int]:
        """How many sure and possible alerts wait, the seq before the first, and how many were given up."""
        count, first = self._db.execute("SELECT count(*), min(seq) FROM alerts WHERE state = 0").fetchone()
        possible = self._one("SELECT count(*) FROM alerts WHERE state = 3")
        return (
            count,
            possible,
            first - 1 if count else self.last_seq,
            self._one("SELECT given_up FROM outbox"),
        )

    def newest(self, kinds: Sequence[str], limit: int, possible: bool = True) -> Iterator[Entry]:
        """The last `limit` entries, oldest first."""
        rows = self._db.execute(
            "SELECT seq, body, state FROM alerts WHERE seq IN (SELECT seq FROM alerts"
            " WHERE kind IN (SELECT value FROM json_each(?))"
            f""" AND (? OR seq > 0 OR NOT instr(body, '"possible":true')) ORDER BY {_ORDER} DESC LIMIT ?)"""
            f" ORDER BY {_ORDER}",
            (json.dumps(kinds), possible, limit),
        )
        return (Entry(self._alert(seq, body), Delivery(state)) for seq, body, state in rows)

    def _check_format(self) -> None:
        version, schema = self._one("PRAGMA user_version"), _schema_of(self._db)
        if schema != _our_schema() and version > FORMAT:
            raise NewerFormatError(f"it has outbox format {version}; upgrade forest-edge to read it")
        if schema != _our_schema() and (schema or version):
            raise sqlite3.DatabaseError("its tables are not an outbox's")
        if self.read_only:
            return
        # FULL syncs the log at every commit: an alert that was stored survives a power cut.
        # Without secure_delete, salvage would find stale copies of rows that have moved.
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            " PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST; PRAGMA cache_size = -400"
        )
        if version != FORMAT:
            tables = "" if schema else f"{_SCHEMA} INSERT INTO outbox VALUES ('{secrets.token_hex(4)}', 0);"
            self._db.executescript(f"BEGIN; {tables} PRAGMA user_version = {FORMAT}; COMMIT")

    def _counters_are_sound(self) -> bool:
        return bool(
            self._one(
                "SELECT typeof(given_up) = 'integer' AND given_up BETWEEN 0 AND 1e12"
                " AND (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'alerts')"
                " BETWEEN (SELECT max(0, coalesce(max(seq), 0)) FROM alerts) AND 1e11 FROM outbox"
            )
        )

    def _insert(self, entry: Entry) -> int | None:
        seq = None
        if entry.delivery != Delivery.WAITING:
            lowest = self._one("SELECT coalesce(min(seq), 0) FROM alerts")
            seq = min(lowest, -self.last_seq << _UNNUMBERED_BITS) - 1
        body = entry.alert.model_dump_json(exclude_none=True, exclude={"stream", "seq"})
        return self._db.execute(
            "INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?)",
            (seq, entry.alert.kind, entry.delivery, body, entry.boot, entry.boot_s),
        ).lastrowid

    def _give_up(self, count: int) -> int:
        removed = 0
        for delivery, kinds in _GIVE_UP_ORDER:
            if removed >= count:
                break
            rows = self._remove(delivery, kinds, count - removed)
            if rows and delivery == Delivery.WAITING:
                self._db.execute("UPDATE outbox SET given_up = given_up + ?", (rows,))
            removed += rows
        return removed

    def _remove(self, delivery: Delivery, kinds: Sequence[Kind], count: int) -> int:
        rows = f"SELECT {_ORDER}, seq FROM alerts WHERE state = ? AND kind = ? AND seq"
        queries = (f"{rows} > 0 ORDER BY seq LIMIT ?", f"{rows} < 0 ORDER BY seq DESC LIMIT ?")
        oldest = sorted(
            row
            for kind in kinds
            for query in queries
            for row in self._db.execute(query, (delivery, kind, count))
        )[:count]
        self._db.executemany("DELETE FROM alerts WHERE seq = ?", [(seq,) for _, seq in oldest])
        return len(oldest)

    def _alert(self, seq: int, body: str) -> Alert:
        try:
            return self._numbered(Alert.model_validate_json(body), seq)
        except ValueError as error:
            raise sqlite3.DatabaseError(f"alert {seq} is unreadable") from error

    def _numbered(self, alert: Alert, seq: int | None) -> Alert:
        return alert.model_copy(update={"stream": self.stream, "seq": seq}) if (seq or 0) > 0 else alert

    def _one(self, query: str) -> int:
        value: int = self._db.execute(query).fetchone()[0]
        return value


def count_waiting(path: Path) -> int | None:
    """How many alerts waited in a damaged file, if its index can still say."""
    with contextlib.suppress(sqlite3.Error), contextlib.closing(open_to_read(path, lenient=True)) as db:
        query = "SELECT count(*) FROM alerts INDEXED BY by_state WHERE state = 0"
        return int(db.execute(query).fetchone()[0])
    return None


def _schema_of(db: sqlite3.Connection) -> set[tuple[str, str]]:
    return set(db.execute("SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%'"))


@functools.cache
def _our_schema() -> set[tuple[str, str]]:
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        return _schema_of(db)
