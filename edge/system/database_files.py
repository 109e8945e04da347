"""SQLite files on a disk that may be full, read-only or damaged."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

_SECTOR_BYTES = 4096
_FAULTS_OF_THE_DISK = ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "NOMEM", "PERM", "PROTOCOL", "READONLY")


def is_disk_fault(error: Exception) -> bool:
    """Whether the disk is full, read-only or busy. In a file that used to work, other errors are damage."""
    name: str = getattr(error, "sqlite_errorname", None) or ""
    return name.removeprefix("SQLITE_").partition("_")[0] in _FAULTS_OF_THE_DISK


def log_of(path: Path) -> Path:
    """SQLite drops the rest of this log after one bad byte, and deletes it beside an empty file."""
    return Path(f"{path}-wal")


def connect(path: Path, options: str = "mode=rwc") -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}", uri=True, timeout=2, check_same_thread=False
    )


def open_to_read(path: Path, lenient: bool = False) -> sqlite3.Connection:
    """Even reading needs a shared index of the log, which a full or read-only disk cannot make.

    But then nobody is writing either, so the index may be private and the file go unlocked.
    A `lenient` reader takes a file that is shorter than its header says.
    """
    db = connect(path, "mode=ro")
    try:
        db.executescript(f"PRAGMA writable_schema = {lenient}; PRAGMA user_version")
    except sqlite3.Error:
        db.close()
        db = connect(path, f"mode=ro&{'vfs=unix-none' if log_of(path).exists() else 'immutable=1'}")
        db.executescript(f"PRAGMA writable_schema = {lenient}; PRAGMA locking_mode = EXCLUSIVE")
    return db


def check_header(path: Path) -> None:
    """SQLite takes an empty file for a new one, and a bad write version for a file that it may only read."""
    if not path.exists() or path.stat().st_size < 100:
        raise sqlite3.DatabaseError("the file is empty")
    with path.open("rb") as file:
        if max(file.read(20)[18:]) > 2:
            raise sqlite3.DatabaseError("its header is wrong")


def readable_bytes(path: Path) -> bytearray:
    """The file, less any sector that the disk cannot read. Empty if there is no file."""
    content = bytearray()
    with contextlib.suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        for offset in range(0, path.stat().st_size, _SECTOR_BYTES):
            with contextlib.suppress(OSError):
                content += os.pread(file.fileno(), _SECTOR_BYTES, offset)
    return content


def is_absent(path: Path) -> bool:
    """Whether there is no database yet. It first finishes a `replacing` that a power cut broke off."""
    if path.exists() or log_of(path).exists():
        return False
    if (draft := _draft_of(path)).exists() and any(_set_aside(path)):
        draft.rename(path)
    return not path.exists()


@contextlib.contextmanager
def replacing(path: Path, keep: int) -> Iterator[tuple[Path, Path]]:
    """A draft that takes the file's place once it is whole, and the name that the file then has.

    Only the last `keep` files that were set aside stay.
    """
    draft, aside = _draft_of(path), path.with_name(f"{path.stem}-damaged-{time.time_ns()}.db")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for stale in (draft, *_set_aside(path)[: 1 - keep]):
        _delete(stale)
    try:
        draft.touch(mode=0o600)
        yield draft, aside
        if log_of(draft).exists():
            raise OSError("the disk is full")  # SQLite closes without a word when it cannot empty its log.
    except BaseException:
        _delete(draft)
        raise
    for suffix in ("-wal", "-shm", ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    draft.rename(path)


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{path.stem}-new.db")


def _set_aside(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.stem}-damaged-*.db"))


def _delete(database: Path) -> None:
    for file in database.parent.glob(f"{database.name}*"):
        file.unlink()
