"""Evidence kept on disk, so that no audio is heard twice by the same model."""

import contextlib
import logging
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

log = logging.getLogger(__name__)

MOST_BYTES = 2 * 10**9
_FILE = "evidence-1.db"  # A new format takes a new name.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS evidence (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
"""
_USED_BYTES = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_CHECKED_EVERY = 100


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "forest-edge"  # noqa: PTH111


class EvidenceCache:
    """Several processes may share one. The oldest entries make room, and a cache that fails is left alone."""

    def __init__(self, folder: Path | None, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes, self._puts = most_bytes, 0
        self._db: sqlite3.Connection | None = None
        if folder is not None:
            self._path = folder / _FILE
            with self._guard():
                folder.mkdir(parents=True, exist_ok=True)
                self._db = sqlite3.connect(self._path, 30, isolation_level=None, check_same_thread=False)
                self._db.executescript(_SCHEMA)

    def __contains__(self, key: bytes) -> bool:
        return self._fetch("SELECT key FROM evidence WHERE key = ?", key) is not None

    def get(self, key: bytes) -> bytes | None:
        return self._fetch("SELECT value FROM evidence WHERE key = ?", key)

    def put(self, key: bytes, value: bytes) -> None:
        if not self._db:
            return
        with self._guard():
            self._db.execute("INSERT OR REPLACE INTO evidence (key, value) VALUES (?, ?)", (key, value))
            due, self._puts = self._puts % _CHECKED_EVERY == 0, self._puts + 1
            while due and self._db.execute(_USED_BYTES).fetchone()[0] > self._most_bytes:
                oldest = "SELECT id FROM evidence ORDER BY id LIMIT 16"
                due = self._db.execute(f"DELETE FROM evidence WHERE id IN ({oldest})").rowcount > 0

    def close(self) -> None:
        db, self._db = self._db, None
        if db:
            db.close()

    def _fetch(self, query: str, key: bytes) -> bytes | None:
        with self._guard():
            if self._db and (rows := self._db.execute(query, (key,)).fetchall()):
                return bytes(rows[0][0])
        return None

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            log.warning("%s cannot be used (%s), so this run could not be resumed", self._path, error)
            self.close()
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                with contextlib.suppress(OSError):
                    self._path.unlink()
