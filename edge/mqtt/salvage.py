"""Reading alerts out of the bytes of a damaged outbox.

SQLite reaches a row through the file's header, the schema and a tree of pages, so one bad byte can hide them
all. But each row is a record that describes itself (sqlite.org/fileformat.html, section 2.1), and is found
here wherever it lies. Only a row whose own bytes are damaged is lost.
"""

import contextlib
import os
import re
import sqlite3
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from edge.mqtt.messages.alert import Alert
from edge.mqtt.store import Delivery, Entry, Store

# The header's length and the six columns' serial types; then the values, as far as the alert's id.
_RECORD = re.compile(
    rb"\x08\x00[\x17\x1b\x1d](?P<state>[\x01\x08\x09])(?P<body>[\x80-\xff].)(?P<boot>.)(?P<boot_s>[\x00-\x09])"
    rb'[a-z]{5,8}(?P<large_state>[\x02\x03]?)(?=\{"v":1,"id":"(?P<id>[^"]{1,200})")',
    re.DOTALL,
)
_SECTOR_BYTES = 4096
_KEEP_DAMAGED = 3
_DRAFT = "outbox-new.db"
_FLOAT, _ZERO, _ONE = 7, 8, 9
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)


def check_header(path: Path) -> None:
    """SQLite takes an empty file for a new one, and a bad write version for a file that it may only read."""
    if not path.exists() or path.stat().st_size == 0:
        raise sqlite3.DatabaseError("the file is empty")
    with path.open("rb") as file:
        if max(file.read(20)[18:], default=0) > 2:
            raise sqlite3.DatabaseError("its header is wrong")


def create_if_new(path: Path) -> None:
    """By way of a draft, so that a full card leaves no empty file that looks like damage."""
    if not path.exists() and not Path(f"{path}-wal").exists():
        # A power cut in the middle of `replacing` leaves a draft that holds the alerts.
        draft = path.with_name(_DRAFT)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not draft.exists():
            with replacing(path):
                Store(draft).close()
        else:
            Path(f"{draft}-wal").unlink(missing_ok=True)
            draft.rename(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[tuple[Path, Path]]:
    """A draft that takes the file's place once it is written, and the name that the file then has."""
    draft, aside = path.with_name(_DRAFT), path.with_name(f"outbox-damaged-{time.time_ns()}.db")
    older = sorted(path.parent.glob("outbox-damaged-*.db"))
    for stale in (draft, *older[: 1 - _KEEP_DAMAGED]):
        _delete(stale)
    try:
        yield draft, aside
        if Path(f"{draft}-wal").exists():
            raise OSError("the card is full")  # SQLite closes without a word when it cannot empty its log.
    except BaseException:
        _delete(draft)
        raise
    for suffix in ("-wal", "-shm", ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    draft.rename(path)


def _delete(database: Path) -> None:
    for file in database.parent.glob(f"{database.name}*"):
        file.unlink()


def readable_bytes(path: Path) -> bytearray:
    """The file, less any sector that the card cannot read. Empty if there is no file."""
    content = bytearray()
    with contextlib.suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        for offset in range(0, path.stat().st_size, _SECTOR_BYTES):
            with contextlib.suppress(OSError):
                content += os.pread(file.fileno(), _SECTOR_BYTES, offset)
    return content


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
