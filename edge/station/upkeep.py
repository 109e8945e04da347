"""What a station does as time passes, whether or not messages come."""

import logging
import sqlite3
import threading
import time

from edge.station.clock import now_ms
from edge.station.context import Station
from edge.station.forwarding import follow_ups
from edge.station.location.locator import solve_pending

log = logging.getLogger(__name__)

_STEP_S = 0.5
_WATCH_EVERY_S = 5


def keep_time(station: Station, stop: threading.Event) -> None:
    """Promotions, summaries, follow-ups, silent nodes, and the way back from a full disk."""
    watch_at, counted_s = 0.0, 0.0
    while not stop.wait(_STEP_S):
        try:
            station.take(station.current, ())
            if time.monotonic() >= watch_at:
                watch_at, listened_s = time.monotonic() + _WATCH_EVERY_S, station.listened_s
                station.try_storage()
                with station.current.database.writing() as db:
                    station.announcer.nodes(db, now_ms(), round(1000 * (listened_s - counted_s)))
                counted_s = listened_s
        except sqlite3.OperationalError as error:
            station.storage_failed(error)


def locate_shots(station: Station, stop: threading.Event) -> None:
    """Solving takes a while, so no notice waits for it."""
    wait_s = _STEP_S
    while not stop.wait(wait_s):
        try:
            busy = station.is_storing and solve_pending(
                station.database,
                station.settings.neighbours_km,
                lambda db, events: follow_ups.note_change(db, events, now_ms()),
            )
            wait_s = 0 if busy else _STEP_S
        except sqlite3.OperationalError:
            wait_s = _WATCH_EVERY_S
        except Exception:
            # Threats matter more than their positions. These onsets would fail again, so they are let go.
            log.exception("some shots could not be located")
            wait_s = _WATCH_EVERY_S
            with station.database.writing() as db:
                db.execute("UPDATE onsets SET solved = 1 WHERE NOT solved")
