"""Alerts wait here for their acknowledgement, whatever happens to the card."""

import contextlib
import itertools
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from edge.detectors.kinds import THREATS, Kind
from edge.mqtt.messages.alert import Alert
from edge.mqtt.store import FILE_NAME, Delivery, Entry, Store

T = TypeVar("T")

_MAX_IN_MEMORY = 5_000
_SETTLE_AFTER = 200
_KEEP_DAMAGED = 3


@dataclass(frozen=True)
class Tally:
    backlog: int
    given_up: int
    stream: str | None
    sent_through: int | None


class Outbox:
    """Safe to share between threads. No method raises on a storage fault.

    What the card will not take is held in memory, goes out from there, and is stored when it can be.
    A damaged file is set aside, and what can be read of it moves to a new one.
    """

    def __init__(self, folder: Path, max_alerts: int, make_room: Callable[[], None] = lambda: None) -> None:
        self.max_alerts = max_alerts
        self._path = folder / FILE_NAME
        self._make_room = make_room
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._unstored: dict[str, Entry] = {}
        self._acknowledged: set[int] = set()
        self._dropped = 0
        self._fault: str | None = None
        self._damage: str | None = None
        self._attempt(lambda store: None)

    @property
    def problems(self) -> list[str]:
        return [problem for problem in (self._fault, self._damage) if problem]

    def add(self, entries: Sequence[Entry]) -> list[Alert]:
        with self._lock:
            stored = self._attempt(lambda store: store.add(entries, self.max_alerts))
            if stored is None:
                self._make_room()
                self._attempt(lambda store: store.forget_sent(100))
                stored = self._attempt(lambda store: store.add(entries, self.max_alerts))
            if stored is not None:
                return stored
            self._unstored |= {entry.alert.id: entry for entry in entries}
            while len(self._unstored) > _MAX_IN_MEMORY:
                least = min(self._unstored.values(), key=lambda entry: entry.alert.kind in THREATS)
                del self._unstored[least.alert.id]
                self._dropped += 1
            return [entry.alert for entry in entries]

    def waiting(
        self, kinds: Collection[Kind], limit: int, busy: Collection[Alert] = (), after_seq: int = 0
    ) -> list[Alert]:
        """The oldest unacknowledged alerts of these kinds, leaving out the `busy` ones."""
        if limit <= 0 or not kinds:
            return []
        with self._lock:
            busy_ids = {alert.id for alert in busy}
            live = [
                entry.alert
                for entry in self._unstored.values()
                if entry.delivery == Delivery.WAITING
                and entry.alert.kind in kinds
                and entry.alert.id not in busy_ids
            ]

            def read(store: Store) -> list[Alert]:
                skip = self._acknowledged | _seqs(busy, store)
                return [alert for kind in kinds for alert in store.waiting(kind, after_seq, limit, skip)]

            return (live + sorted(self._attempt(read) or [], key=lambda alert: alert.seq or 0))[:limit]

    def acknowledge(self, alerts: Collection[Alert]) -> None:
        """Written in batches, to spare the card: a crash before `settle` only causes a resend."""
        with self._lock:
            for alert in alerts:
                self._unstored.pop(alert.id, None)
            if self._store:
                self._acknowledged |= _seqs(alerts, self._store)
            if len(self._acknowledged) >= _SETTLE_AFTER and not self._fault:
                self.settle()

    def settle(self) -> None:
        """Write what is only in memory."""

        def write(store: Store) -> None:
            store.mark_sent(self._acknowledged)
            self._acknowledged.clear()
            store.add(list(self._unstored.values()), self.max_alerts)
            self._unstored.clear()
            self._fault = None

        with self._lock:
            if self._acknowledged or self._unstored or self._fault:
                self._attempt(write)

    def requeue(self, stream: str, ranges: Iterable[tuple[int, int]]) -> int:
        self.settle()
        return self._attempt(lambda store: store.requeue(ranges) if stream == store.stream else 0) or 0

    def correct_times(self, boot: str, time_of: Callable[[float], datetime]) -> None:
        """The clock has been set: put right the times of this boot's alerts."""
        with self._lock:
            for id_, entry in self._unstored.items():
                if entry.boot == boot and entry.boot_s is not None:
                    alert = entry.alert.model_copy(update={"time": time_of(entry.boot_s), "clock": "synced"})
                    self._unstored[id_] = replace(entry, alert=alert, boot=None, boot_s=None)
            self._attempt(lambda store: store.correct_times(boot, time_of))

    @property
    def last_seq(self) -> int:
        return self._attempt(lambda store: store.last_seq) or 0

    def tally(self) -> Tally:
        with self._lock:
            self.settle()
            stored, sent_through, given_up = self._attempt(Store.tally) or (0, None, 0)
            in_memory = sum(entry.delivery == Delivery.WAITING for entry in self._unstored.values())
            backlog = max(0, stored - len(self._acknowledged)) + in_memory
            return Tally(
                backlog, given_up + self._dropped, self._store.stream if self._store else None, sent_through
            )

    def close(self) -> None:
        with self._lock:
            self.settle()
            if self._store:
                self._store.close()
                self._store = None

    def _attempt(self, action: Callable[[Store], T]) -> T | None:
        """The action's result, or None if the card failed it."""
        with self._lock:
            try:
                try:
                    self._store = self._store or Store(self._path)
                    return action(self._store)
                except sqlite3.DatabaseError as error:
                    if not _is_damage(error):
                        raise
                    return action(self._start_afresh(error))
            except (sqlite3.Error, OSError) as error:
                self._fault = f"the outbox cannot be written ({error}); new alerts are held in memory"
                return None

    def _start_afresh(self, error: sqlite3.DatabaseError) -> Store:
        if self._store:
            self._store.close()
        self._store = None
        self._acknowledged.clear()
        older = sorted(self._path.parent.glob("outbox-damaged-*.db"))
        for path in older[: max(0, len(older) + 1 - _KEEP_DAMAGED)]:
            for file in path.parent.glob(f"{path.name}*"):
                file.unlink()
        aside = self._path.with_name(f"outbox-damaged-{time.time_ns()}.db")
        for suffix in ("-wal", "-shm", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").rename(f"{aside}{suffix}")
        self._store = store = Store(self._path)
        saved = 0
        with contextlib.suppress(sqlite3.Error), contextlib.closing(Store(aside, read_only=True)) as old:
            entries = old.salvage()
            while batch := list(itertools.islice(entries, 1000)):
                saved += len(store.add(batch, self.max_alerts))
        self._damage = (
            f"the outbox was damaged ({error}); it is now {aside.name}, and {saved} alerts were saved"
        )
        return store


def _seqs(alerts: Iterable[Alert], store: Store) -> set[int]:
    return {alert.seq for alert in alerts if alert.seq and alert.stream == store.stream}


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    # A full, read-only or locked file is an OperationalError with a code of its own.
    plain_error = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
    return plain_error or type(error) is sqlite3.DatabaseError
