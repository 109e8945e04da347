"""Reading alerts out of the bytes of a damaged outbox.

SQLite reaches a row through the file's header, the schema and a tree of pages, so one bad byte can hide them
all. But each row is a record that describes itself (sqlite.org/fileformat.html, section 2.1), and is found
here wherever it lies. Only a row whose own bytes are damaged is lost.
"""

import re
import struct
from collections.abc import Iterator

from edge.mqtt.messages.alert import Alert
from edge.mqtt.store import Delivery, Entry

# The header's length and the six columns' serial types; then the values, as far as the alert's id.
_RECORD = re.compile(
    rb"\x08\x00[\x17\x1b\x1d](?P<state>[\x01\x08\x09])(?P<body>[\x80-\xff].)(?P<boot>.)(?P<boot_s>[\x00-\x09])"
    rb'[a-z]{5,8}(?P<large_state>[\x02\x03]?)(?=\{"v":1,"id":"(?P<id>[^"]{1,200})")',
    re.DOTALL,
)
_FLOAT, _ZERO, _ONE = 7, 8, 9
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)


def unsent_entries(content: bytearray) -> Iterator[Entry]:
    """A row may be there several times, as it was at each commit. One copy that says `SENT` settles it."""
    copies: dict[bytes, list[int]] = {}
    sent = set()
    for record in _RECORD.finditer(content):
        if record["state"][0] == _ONE:
            sent.add(record["id"])
        else:
            copies.setdefault(record["id"], []).append(record.start())
    for id_, starts in copies.items():
        readable = () if id_ in sent else filter(None, (_entry(content, start) for start in starts))
        # Of two copies, the one with no boot has had its time corrected.
        if entry := min(readable, key=lambda entry: entry.boot is not None, default=None):
            yield entry


def _entry(content: bytearray, start: int) -> Entry | None:
    record = _RECORD.match(content, start)
    assert record
    (high, low), (boot_type,), (number_type,) = record["body"], record["boot"], record["boot_s"]
    body_end = record.end() + _text_bytes((high & 0x7F) << 7 | low)
    boot_end = body_end + _text_bytes(boot_type)
    try:
        alert = Alert.model_validate_json(content[record.end() : body_end])
        delivery = Delivery(int.from_bytes(record["large_state"]))
        if not boot_type:
            return Entry(alert, delivery)
        boot = content[body_end:boot_end].decode(errors="replace")
        return Entry(alert, delivery, boot, _number(number_type, content[boot_end : boot_end + 8]))
    except (ValueError, struct.error):
        return None


def _text_bytes(serial_type: int) -> int:
    return max(0, serial_type - 13) // 2


def _number(serial_type: int, stored: bytearray) -> float:
    """SQLite keeps a whole number in a REAL column as an integer."""
    if serial_type == _FLOAT:
        return float(struct.unpack(">d", stored)[0])
    if serial_type >= _ZERO:
        return serial_type - _ZERO
    return int.from_bytes(stored[: _INTEGER_BYTES[serial_type]], signed=True)
