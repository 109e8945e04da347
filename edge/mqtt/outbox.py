"""Alerts wait here for their acknowledgement, whatever happens to the card."""

import contextlib
import heapq
import itertools
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from edge.detectors.kinds import THREATS, Kind
from edge.mqtt import salvage
from edge.mqtt.backoff import Backoff
from edge.mqtt.messages.alert import Alert
from edge.mqtt.store import FILE_NAME, Delivery, Entry, NewerFormatError, Store, count_waiting
from edge.system import database_files
from edge.system.board import disk_free_mb

T = TypeVar("T")

_MAX_IN_MEMORY = 5_000
_SETTLE_AFTER = 200
_KEEP_DAMAGED = 3


@dataclass(frozen=True)
class Tally:
    backlog: int
    possible: int
    given_up: int
    stream: str | None
    sent_through: int | None


class Outbox:
    """Safe to share between threads. No method raises on a storage fault.

    What the card will not take is held in memory, goes out from there, and is stored when it can be.
    A file that cannot be written is still read. A damaged one is set aside, and its alerts move to a new one.
    """

    def __init__(self, folder: Path, max_alerts: int, make_room: Callable[[], None] = lambda: None) -> None:
        self.max_alerts = max_alerts
        self._path = folder / FILE_NAME
        self._make_room = make_room
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._reopen_at, self._backoff = -math.inf, Backoff(2, 600)
        self._unstored: dict[str, Entry] = {}
        self._handed_out: dict[str, int] = {}
        """The stored row of each alert that `waiting` gave."""
        self._acknowledged: set[int] = set()
        self._unrepaired: sqlite3.Error | None = None
        self._sent_unrepaired: set[str] = set()
        """While a damaged file cannot be replaced: the ids that need not be saved from it again."""
        self._dropped = 0
        self._fault: str | None = None
        self._damage: str | None = None
        self._reopen()
        self.settle()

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
            self._hold(entries)
            return [entry.alert for entry in entries]

    def waiting(
        self,
        kinds: Collection[Kind],
        limit: int,
        busy: Collection[Alert] = (),
        after_seq: int = 0,
        possible: bool = False,
    ) -> list[Alert]:
        """The oldest unacknowledged alerts of these kinds, leaving out the `busy` ones.

        Of possible threats it is the newest, since only a fresh one can confirm a neighbour's.
        """
        if limit <= 0 or not kinds:
            return []
        delivery = Delivery.POSSIBLE if possible else Delivery.WAITING
        with self._lock:
            busy_ids = {alert.id for alert in busy}

            def read(store: Store) -> list[tuple[int, Alert]]:
                skip = self._acknowledged | {self._handed_out.get(id_, 0) for id_ in busy_ids}
                return [
                    row for kind in kinds for row in store.waiting(delivery, kind, after_seq, limit, skip)
                ]

            rows = sorted(self._attempt(read) or [], key=lambda row: row[0])[:limit]
            self._handed_out |= {alert.id: seq for seq, alert in rows}
            held = [
                entry.alert
                for id_, entry in self._unstored.items()
                if entry.delivery == delivery and entry.alert.kind in kinds and id_ not in busy_ids
            ]
            step = -1 if possible else 1
            return (held[::step] + [alert for _, alert in rows])[:limit][::step]

    def acknowledge(self, alerts: Collection[Alert]) -> None:
        """Written in batches, to spare the card: a crash before `settle` only causes a resend."""
        with self._lock:
            for alert in alerts:
                self._unstored.pop(alert.id, None)
                ours = self._store and alert.stream == self._store.stream
                if seq := self._handed_out.pop(alert.id, alert.seq if ours else None):
                    self._acknowledged.add(seq)
                if self._unrepaired:
                    self._sent_unrepaired.add(alert.id)
            if len(self._acknowledged) >= _SETTLE_AFTER and not self._fault:
                self.settle()

    def settle(self) -> None:
        """Write what is only in memory."""

        def write(store: Store) -> None:
            store.mark_sent(self._acknowledged)
            self._acknowledged.clear()
            store.add(list(self._unstored.values()), self.max_alerts)
            self._unstored.clear()
            if not store.read_only:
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
            sure, possible, sent_through, given_up = self._attempt(Store.tally) or (0, 0, None, 0)
            held = [entry.delivery for entry in self._unstored.values()]
            numbered = sum(seq > 0 for seq in self._acknowledged)
            return Tally(
                max(0, sure - numbered) + held.count(Delivery.WAITING),
                max(0, possible - len(self._acknowledged) + numbered) + held.count(Delivery.POSSIBLE),
                given_up + self._dropped,
                self._store.stream if self._store else None,
                sent_through,
            )

    def close(self) -> None:
        with self._lock:
            self._reopen_at = -math.inf
            self.settle()
            self._close_store()

    def _attempt(self, action: Callable[[Store], T]) -> T | None:
        """The action's result, or None if the card failed it."""
        with self._lock:
            if (self._store is None or self._store.read_only) and self._worth_reopening():
                self._reopen()
            for _ in range(2):
                try:
                    return action(self._store) if self._store else None
                except sqlite3.Error as error:
                    if not _is_damage(error):
                        self._note_fault(error)
                        return None
                    self._unrepaired = error
                    self._reopen()
            return None

    def _worth_reopening(self) -> bool:
        """Opening reads the whole file, so it is not tried at every call."""
        if time.monotonic() < self._reopen_at:
            return False
        self._reopen_at = time.monotonic() + self._backoff.next_s()
        self._make_room()
        folder = self._path.parent
        return not folder.exists() or (os.access(folder, os.W_OK) and disk_free_mb(folder) != 0)

    def _reopen(self) -> None:
        """For writing if the card allows it, or else for reading."""
        for read_only in (False, True):
            try:
                return self._open(read_only)
            except (sqlite3.Error, OSError) as error:
                self._close_store()
                if not read_only:
                    self._note_fault(error)
                if self._unrepaired:
                    break

    def _open(self, read_only: bool) -> None:
        log = database_files.readable_bytes(database_files.log_of(self._path))
        self._close_store()
        try:
            if self._unrepaired:
                raise self._unrepaired.with_traceback(None)
            if database_files.is_absent(self._path):
                # By way of a draft, so that a full card leaves no empty file that looks like damage.
                with database_files.replacing(self._path, _KEEP_DAMAGED) as (draft, _):
                    Store(draft).close()
            database_files.check_header(self._path)
            self._store = Store(self._path, read_only)
            self._store.verify()
            self._hold(self._store.lacks(salvage.unsent_entries(log)))
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
            self._close_store()
            self._start_afresh(error, database_files.readable_bytes(self._path) + log)
        if not read_only:
            self._fault = None
            self._backoff.reset()

    def _start_afresh(self, damage: sqlite3.Error, content: bytearray) -> None:
        """The new file is whole before the old one moves, so that a power cut loses neither."""
        self._unrepaired, sent = damage, self._sent_unrepaired
        self._acknowledged.clear()
        self._handed_out.clear()

        def entries() -> Iterator[Entry]:
            found = salvage.unsent_entries(content)
            return (entry for entry in found if entry.alert.id not in sent)

        self._damage = f"the outbox is damaged ({damage}); its readable alerts are sent from memory"
        waited = count_waiting(self._path)
        saved = 0
        try:
            with (
                database_files.replacing(self._path, _KEEP_DAMAGED) as (draft, aside),
                contextlib.closing(Store(draft)) as store,
            ):
                found = entries()
                while batch := list(itertools.islice(found, 1000)):
                    saved += sum(entry.delivery == Delivery.WAITING for entry in batch)
                    store.add(
                        [each for each in batch if each.alert.id not in self._unstored], self.max_alerts
                    )
                destroyed = max(0, (waited or 0) - saved - len(sent))
                store.count_as_given_up(destroyed)
        except (sqlite3.Error, OSError):
            self._hold(heapq.nlargest(_MAX_IN_MEMORY, entries(), key=_worth), count_dropped=False)
            raise
        self._unrepaired, self._sent_unrepaired = None, set()
        self._damage = (
            f"the outbox was damaged ({damage}); it is now {aside.name}; {saved} waiting alerts were saved,"
            f" and {'an unknown number' if waited is None else destroyed} destroyed"
        )
        self._store = Store(self._path)

    def _hold(self, entries: Iterable[Entry], count_dropped: bool = True) -> None:
        self._unstored |= {entry.alert.id: entry for entry in entries}
        excess = len(self._unstored) - _MAX_IN_MEMORY
        for entry in heapq.nsmallest(excess, self._unstored.values(), key=_worth):
            del self._unstored[entry.alert.id]
            self._dropped += count_dropped and entry.delivery == Delivery.WAITING

    def _note_fault(self, error: Exception) -> None:
        if not (self._fault and self._store and self._store.read_only):
            self._fault = f"the outbox cannot be written ({error}); new alerts are held in memory"

    def _close_store(self) -> None:
        if self._store:
            self._store.close()
        self._store = None


def _is_damage(error: sqlite3.Error) -> bool:
    return not (database_files.is_disk_fault(error) or isinstance(error, NewerFormatError))


def _worth(entry: Entry) -> tuple[bool, bool, bool]:
    return entry.delivery != Delivery.LOCAL, entry.alert.kind in THREATS, not entry.alert.possible
