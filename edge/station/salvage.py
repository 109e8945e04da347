"""Alerts that are in the bytes of station.db or its log, but that SQLite no longer gives."""

import re
from collections.abc import Iterator
from contextlib import suppress
from sqlite3 import Connection

from edge.mqtt.messages.alert import Alert
from edge.station import gaps, incidents
from edge.station.clock import now_ms

_ALERT = re.compile(
    rb'\{"v":1,"id":"[^"\x00]{1,200}","node":(?:[^"{}\x00]|"(?:[^"\\\x00]|\\.){0,1200}+"){1,1000}+\}'
)


def bodies_in(content: bytearray) -> list[bytes]:
    """The JSON of each alert, once."""
    return list(dict.fromkeys(bytes(found[0]) for found in _ALERT.finditer(content)))


def not_stored(db: Connection, bodies: list[bytes]) -> Iterator[Alert]:
    for body in bodies:
        with suppress(ValueError):
            alert = Alert.model_validate_json(body)
            if not db.execute("SELECT 1 FROM alerts WHERE id = ?", (alert.id,)).fetchone():
                yield alert


def take_in(db: Connection, logged: list[bytes]) -> None:
    """As new arrivals, since a power cut may have come before they were forwarded."""
    for alert in not_stored(db, logged):
        incidents.record(db, alert, now_ms(), neighbours_km=0)
        if alert.stream and alert.seq:
            gaps.note_alert(db, alert.node, alert.stream, alert.seq)
