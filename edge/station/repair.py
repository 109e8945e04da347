"""Rebuilding a damaged station.db from every row that can still be read. The damaged file is kept."""

import logging
import re
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection, Row

from edge.mqtt.messages.alert import Alert
from edge.station import fleet, gaps, incidents, salvage, species
from edge.station.clock import believable_ms, now_ms
from edge.station.database import KEEP_DAMAGED, connect, copy_rows, kept_id
from edge.station.migration import VERSION, migrate, version_of
from edge.system import database_files

log = logging.getLogger(__name__)

# A record's header, for texts of 8 and 64 bytes and then numbers; and those texts.
_IDENTITY = re.compile(rb"\x1d\x81\x0d[\x01-\x09]{1,2}[0-9a-f]{72}")
_LONGEST_SKIP = 2**40

_ORPHANS = """
DELETE FROM events WHERE id NOT IN (SELECT event FROM incidents);
INSERT OR IGNORE INTO events (id, kind, label, test, last_ms, arrived_ms, possible, announced, notices)
SELECT event, kind, label, test, max(last_ms), max(last_ms), min(possible), 1, 1 - min(possible)
FROM incidents GROUP BY event;
"""


def repair(path: Path, finding: str, logged: list[bytes]) -> None:
    content = database_files.readable_bytes(path)
    with database_files.replacing(path, KEEP_DAMAGED) as (draft, aside):
        for from_tables in (True, False):
            draft.write_bytes(b"")
            try:
                with closing(connect(draft)) as db:
                    saved, lost = _rebuild(db, path, content, logged, from_tables)
                    text = (
                        f"The station's database was damaged ({finding}), and is kept as {aside.name}. Alerts"
                        f" saved: {saved}. Destroyed: {lost}; the nodes are asked for those that they"
                        " still hold."
                    )
                    db.execute("INSERT INTO repairs (time_ms, text) VALUES (?, ?)", (now_ms(), text))
                break
            except Exception as error:
                # Damaged rows can break any step. The alerts alone are then enough to start again from.
                if not from_tables or isinstance(error, OSError) or database_files.is_disk_fault(error):
                    raise
    log.warning("%s", text)


def _rebuild(
    db: Connection, damaged: Path, content: bytearray, logged: list[bytes], from_tables: bool
) -> tuple[int, int]:
    """Returns how many alerts were saved, and how many are known to be gone."""
    readable = from_tables and len(content) >= 100
    with closing(
        database_files.open_to_read(damaged, lenient=True) if readable else connect(":memory:")
    ) as source:
        source.row_factory = Row
        source.text_factory = lambda text: text.decode(errors="replace")
        version = _copy_tables(db, source)
    if version < VERSION:
        migrate(db, version)
    with db:
        db.execute("BEGIN")
        (highest,) = db.execute("SELECT coalesce(max(arrival), 0) FROM alerts").fetchone()
        _restore_identity(db, kept_id(damaged), content)
        _restore_alerts(db, content)
        for statement in _ORPHANS.split(";"):
            db.execute(statement)
        _refold(db)
        salvage.take_in(db, logged)
        (saved,) = db.execute("SELECT count(*) FROM alerts").fetchone()
        (told,) = db.execute("SELECT coalesce(max(arrival), 0) FROM events").fetchone()
    return saved, max(highest - saved, told - saved, 0)


def _copy_tables(db: Connection, source: Connection) -> int:
    """Returns the version of what was copied."""
    tables: list[tuple[str, str]] = []
    try:
        # This reads a file that is shorter than its header says.
        source.execute("PRAGMA writable_schema = ON")
        version = version_of(source)
        entries = source.execute(
            "SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'"
        ).fetchall()
        tables = [(name, sql) for type_, name, sql in entries if type_ == "table"]
    except sqlite3.DatabaseError:
        version, entries = VERSION, []
    if version == 1:
        db.executescript(";".join(sql for _, _, sql in entries))
    else:
        migrate(db, 0)
        db.execute("DELETE FROM station")
    with db:
        db.execute("BEGIN")
        for name, sql in tables:
            with suppress(sqlite3.IntegrityError):
                copy_rows(db, name, _readable_rows(source, name, "WITHOUT ROWID" not in sql))
    return 1 if version == 1 else VERSION


def _readable_rows(source: Connection, table: str, numbered: bool) -> Iterator[Row]:
    """Some rows may come twice."""
    if not numbered:
        # Its key cannot be counted on, so it is read from both ends.
        key = sorted(
            (row["pk"], row["name"]) for row in source.execute(f"PRAGMA table_info({table})") if row["pk"]
        )
        for direction in ("ASC", "DESC"):
            order = ", ".join(f"{name} {direction}" for _, name in key)
            yield from _until_damage(source, f"SELECT * FROM {table} ORDER BY {order}")
        return
    query = f"SELECT rowid AS row_number, * FROM {table} NOT INDEXED WHERE rowid >= {{}} ORDER BY rowid"
    after, skip = 0, 1
    while skip < _LONGEST_SKIP:
        last, is_whole = yield from _until_damage(source, query.format(after + skip))
        if is_whole:
            return
        # A damaged page can give rows of any number.
        if last is None or last["row_number"] < after + skip:
            skip += 1 + skip // 1000 if skip < 5000 else skip
        else:
            after, skip = last["row_number"], 1


def _until_damage(source: Connection, query: str) -> Generator[Row, None, tuple[Row | None, bool]]:
    """Returns the last row, and whether that was the end of the table."""
    count, row = 0, None
    try:
        for count, row in enumerate(source.execute(query), 1):  # noqa: B007
            yield row
    except sqlite3.DatabaseError:
        # Python reads a row ahead, and drops the one in hand if that fails. A limit stops it in time.
        with suppress(sqlite3.DatabaseError):
            for row in source.execute(f"{query} LIMIT 1 OFFSET {count}"):
                yield row
        return row, False
    return row, True


def _restore_identity(db: Connection, station_id: str, content: bytearray) -> None:
    """The broker keeps the station's messages under its id."""
    if not db.execute("SELECT 1 FROM station").fetchone():
        with closing(connect(":memory:")) as new:
            migrate(new, 0)
            copy_rows(db, "station", new.execute("SELECT * FROM station"))
        for found in _IDENTITY.findall(content):
            db.execute(
                "UPDATE station SET id = ?, secret = ?", (found[-72:-64].decode(), found[-64:].decode())
            )
        if station_id:
            db.execute("UPDATE station SET id = ?", (station_id,))
        db.execute("UPDATE station SET listened_ms = (SELECT coalesce(max(quiet_since_ms), 0) FROM nodes)")


def _restore_alerts(db: Connection, content: bytearray) -> None:
    """A damaged page hides every row below it in the tree, but their bytes are still in the file."""
    db.execute("DELETE FROM alerts WHERE NOT json_valid(body)")
    for alert in salvage.not_stored(db, salvage.bodies_in(content)):
        query = "INSERT INTO alerts (id, node, body) VALUES (?, ?, ?)"
        db.execute(query, (alert.id, alert.node, alert.encode().decode()))


def _refold(db: Connection) -> None:
    """Make again the incidents that are gone, and count each node's alerts afresh, to ask for the rest."""
    (last_known,) = db.execute("SELECT coalesce(max(id), 0) FROM incidents").fetchone()
    for table in ("shots", "onsets", "incident_clips", "actions"):
        db.execute(f"DELETE FROM {table} WHERE incident NOT IN (SELECT id FROM incidents)")
    db.execute("DELETE FROM streams")
    db.execute("DELETE FROM gaps")
    known = {(name, node) for name, node in db.execute("SELECT name, node FROM incidents")}
    heard = {node for (node,) in db.execute("SELECT id FROM nodes")}
    for arrival, body in db.execute("SELECT arrival, body FROM alerts ORDER BY arrival"):
        with suppress(ValueError):
            alert = Alert.model_validate_json(body)
            if alert.node not in heard:
                heard.add(alert.node)
                fleet.note_heard(db, alert.node, now_ms())
            if (alert.incident, alert.node) not in known:
                incidents.fold(db, alert, arrival, believable_ms(alert.time, alert.clock, now_ms()), 0)
            if alert.stream and alert.seq:
                gaps.note_alert(db, alert.node, alert.stream, alert.seq)
    db.execute("UPDATE events SET announced = 1, notices = 1 - possible WHERE id > ?", (last_known,))
    db.execute("DELETE FROM species_days")
    counted = db.execute(
        """
        SELECT incidents.label, min(began_ms), count(*) FROM incidents JOIN events ON events.id = event
        WHERE incidents.kind = 'species' AND NOT incidents.test AND verdict IS NOT 'false'
        GROUP BY incidents.label, began_ms / 900000
        """
    )
    for label, began_ms, count in counted.fetchall():
        species.tally(db, label, began_ms, count)
