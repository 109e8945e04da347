"""The station's SQLite file. Readers have their own connections, and never wait for the writer."""

import re
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from sqlite3 import Connection

from edge.station import salvage
from edge.station.clock import now_ms
from edge.station.migration import VERSION, columns_of, migrate, our_columns, version_of
from edge.system import database_files
from edge.system.errors import InputError
from edge.system.storage import is_forbidden, write_atomically

FILE_NAME = "station.db"
KEEP_DAMAGED = 10

Repair = Callable[[Path, str, list[bytes]], None]
"""Puts a sound file in the place of a damaged one. It is given the finding, and the alerts of the log."""

_CHECKED_BYTES = 100_000_000
"""A larger file would keep the station from starting for seconds. Its damage is found when it is met."""


class Database:
    """A full disk is an OperationalError, and so is damage once it has been repaired: try again."""

    def __init__(self, folder: Path, repair: Repair | None = None) -> None:
        """With a `repair`, which only the station gives, it opens whatever the state of the disk."""
        self.path = folder / FILE_NAME
        self._repair = repair
        self._lock = threading.RLock()
        self._writer: Connection | None = None
        self._logged: list[bytes] = []
        """The alerts in the log that a power cut left, until they are known to be stored."""
        # For as long as the file cannot be read.
        self.id, self.secret, self.created_ms = kept_id(self.path), secrets.token_hex(32), now_ms()
        try:
            # Clips may hold voices.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._start()
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(f"{self.path}: {error}; check the folder's owner and free space") from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path} is damaged ({error}); start the station, which repairs it"
            ) from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on the disk when the block ends."""
        with self._lock:
            with self._repairing(), self._opened() as writer:
                writer.execute("BEGIN IMMEDIATE")
                salvage.take_in(writer, self._logged)
                yield writer
            self._logged = []

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        with self._repairing(), closing(self._reader()) as reader:
            yield reader

    def close(self) -> None:
        with self._lock:
            if self._writer:
                self._writer.close()

    def _start(self) -> None:
        if self._repair:
            self._note_logged()
        # The second try follows a repair.
        for _ in range(2):
            with suppress(sqlite3.OperationalError), self._repairing():
                self._opened()
                break
        try:
            with self.reading() as db:
                row = (db if version_of(db) == VERSION else self._opened()).execute("SELECT * FROM station")
                self.id, self.secret, self.created_ms = itemgetter("id", "secret", "created_ms")(
                    row.fetchone()
                )
        except sqlite3.OperationalError:
            if not (self._repair and self.id):
                raise
        if self._repair and self.id != kept_id(self.path):
            with suppress(OSError):
                write_atomically(self.path.with_suffix(".id"), f"{self.id}\n".encode())

    def _note_logged(self) -> None:
        log = database_files.readable_bytes(database_files.log_of(self.path))
        self._logged = list(dict.fromkeys(self._logged + salvage.bodies_in(log)))

    def _opened(self) -> Connection:
        if self._writer is None:
            if database_files.is_absent(self.path):
                with (
                    database_files.replacing(self.path, KEEP_DAMAGED) as (draft, _),
                    closing(connect(draft)) as db,
                ):
                    migrate(db, 0)
            database_files.check_header(self.path)
            writer = connect(self.path)
            try:
                _prepare(writer, self.path)
                if self._repair:
                    _check(writer, thoroughly=self.path.stat().st_size < _CHECKED_BYTES)
            except BaseException as error:
                writer.close()
                if isinstance(error, sqlite3.Error | UnicodeError) and not database_files.is_disk_fault(
                    error
                ):
                    raise sqlite3.DatabaseError(str(error)) from error
                raise
            self._writer = writer
        return self._writer

    def _reader(self) -> Connection:
        if self._writer is None:
            with self._lock, suppress(sqlite3.OperationalError):
                self._opened()
        reader = connect(self.path) if self._writer else database_files.open_to_read(self.path)
        reader.row_factory = sqlite3.Row
        reader.execute("BEGIN")
        return reader

    @contextmanager
    def _repairing(self) -> Iterator[None]:
        writer = self._writer
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not (self._repair and is_damage(error)):
                raise
            with self._lock:
                # Unless another thread has met the same damage first.
                if writer in (None, self._writer):
                    self._note_logged()
                    self.close()
                    self._writer = None
                    try:
                        self._repair(self.path, str(error), self._logged)
                    except OSError as failure:
                        raise sqlite3.OperationalError(f"it is damaged, and {failure}") from failure
            raise sqlite3.OperationalError("it was damaged, and has been repaired") from error


class MemoryDatabase(Database):
    """Stands in for a file that cannot be written."""

    def __init__(self) -> None:
        self._repair = None
        self._lock = threading.RLock()
        self._logged = []
        self._writer = connect(":memory:")
        migrate(self._writer, 0)

    reading = Database.writing


def kept_id(path: Path) -> str:
    """The broker queues messages under the station's id, so a copy lies beside the file. Or empty."""
    with suppress(OSError):
        if found := re.fullmatch(rb"([0-9a-f]{8})\n", path.with_suffix(".id").read_bytes()):
            return found[1].decode()
    return ""


def connect(file: Path | str) -> Connection:
    connection = sqlite3.connect(
        file, timeout=10, isolation_level=None, check_same_thread=False, uri=isinstance(file, str)
    )
    connection.row_factory = sqlite3.Row
    return connection


def is_damage(error: Exception) -> bool:
    """Damaged pages have no subclass of their own. Text that is not UTF-8 is damage too."""
    return type(error) is sqlite3.DatabaseError or str(error).startswith("Could not decode")


def _prepare(writer: Connection, path: Path) -> None:
    version = version_of(writer)
    if version > VERSION:
        raise InputError(f"{path} was written by a newer forest-edge; upgrade this one")
    writer.executescript(
        # The broker forgets a message once it is acknowledged, so a commit must survive a power cut.
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 8000;"
        "PRAGMA journal_size_limit = 64000000;"
    )
    if version < VERSION:
        migrate(writer, version)


def _check(db: Connection, thoroughly: bool) -> None:
    (finding,) = db.execute("PRAGMA quick_check(1)").fetchone() if thoroughly else ("ok",)
    if finding != "ok":
        raise sqlite3.DatabaseError(finding.splitlines()[-1])
    if our_columns() - columns_of(db):
        raise sqlite3.DatabaseError("a column or an index is missing")
    if not db.execute("SELECT 1 FROM station").fetchone():
        raise sqlite3.DatabaseError("the station's id is missing")


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Two stations on one folder would evict each other from the broker, and forward everything twice."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if is_forbidden(folder):
            raise InputError(f"station.state_dir {folder}: this user may not write there")
        lock = sqlite3.connect(folder / "lock", timeout=0)
    except (OSError, sqlite3.OperationalError) as error:
        raise InputError(
            f"{folder}: {error}; station.state_dir must be a folder that can be written"
        ) from None
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError(f"another station is using {folder}; stop it first") from None
        yield


def count(db: Connection, name: str) -> None:
    db.execute("INSERT INTO counts VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", (name,))


def counts(db: Connection) -> dict[str, int]:
    return dict(db.execute("SELECT name, count FROM counts").fetchall())


def copy_rows(db: Connection, table: str, rows: Iterable[sqlite3.Row]) -> None:
    """Rows of the same table in another file, less any that break its constraints."""
    own = [column["name"] for column in db.execute(f"PRAGMA table_info({table})")]
    for keys, alike in groupby(rows, sqlite3.Row.keys):
        if columns := [column for column in own if column in keys]:
            names, marks = ", ".join(columns), ", ".join("?" * len(columns))
            db.executemany(
                f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks})",
                ([row[column] for column in columns] for row in alike),
            )
