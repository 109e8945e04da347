"""The station's SQLite file. Readers have their own connections, and never wait for the writer."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection

from edge.station.clock import now_ms
from edge.system.errors import InputError

FILE_NAME = "station.db"
VERSION = 1


class Database:
    def __init__(self, folder: Path) -> None:
        # Clips may hold voices.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = folder / FILE_NAME
        self.path.touch(mode=0o600)
        self._lock = threading.Lock()
        try:
            self._writer = self._connect()
            self._prepare()
            row = self._writer.execute("SELECT * FROM station").fetchone()
        except sqlite3.OperationalError as error:
            raise InputError(f"{self.path}: {error}; check the folder's owner and free space") from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path} is damaged ({error}); restore a backup, or move the folder aside:"
                " a new station asks the nodes for the alerts that they still hold"
            ) from error
        self.id: str = row["id"]
        self.secret: str = row["secret"]
        self.created_ms: int = row["created_ms"]

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on the disk when the block ends."""
        with self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        with closing(self._connect()) as reader:
            reader.execute("BEGIN")
            yield reader

    def close(self) -> None:
        with self._lock:
            self._writer.close()

    def _connect(self) -> Connection:
        connection = sqlite3.connect(self.path, timeout=10, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    def _prepare(self) -> None:
        (version,) = self._writer.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"{self.path} was written by a newer forest-edge; upgrade this one")
        self._writer.executescript(
            # The broker forgets a message once it is acknowledged, so a commit must survive a power cut.
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 8000;"
            "PRAGMA journal_size_limit = 64000000;"
        )
        if version == 0:
            schema = Path(__file__).with_name("schema.sql").read_text()
            self._writer.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {VERSION};")
            identity = secrets.token_hex(4), secrets.token_hex(32), now_ms()
            self._writer.execute("INSERT INTO station VALUES (?, ?, ?)", identity)
            self._writer.commit()


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Two stations on one folder would evict each other from the broker, and forward everything twice."""
    with closing(sqlite3.connect(folder / "lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError(f"another station is using {folder}; stop it first") from None
        yield


def count(db: Connection, name: str) -> None:
    db.execute("INSERT INTO counts VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", (name,))


def counts(db: Connection) -> dict[str, int]:
    return dict(db.execute("SELECT name, count FROM counts").fetchall())
