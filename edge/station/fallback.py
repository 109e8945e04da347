"""Going on while station.db cannot be written.

Messages are taken into a copy in memory, which forwards them, and are not acknowledged. So the broker
delivers them again when there is room, and the copy can be thrown away.
"""

import sqlite3
from contextlib import suppress

from edge.station.database import Database, MemoryDatabase, copy_rows

_ROOM_BYTES = 2_000_000

_RECENT_EVENTS = "SELECT event FROM incidents WHERE id > (SELECT max(id) FROM incidents) - 2000"
_RECENT_INCIDENTS = f"SELECT id FROM incidents WHERE event IN ({_RECENT_EVENTS})"
_KEPT = {
    **dict.fromkeys(("station", "nodes", "common_names", "notice_rules", "notice_log", "deliveries"), "1"),
    "alerts": "arrival > (SELECT max(arrival) FROM alerts) - 2000",
    "events": f"id IN ({_RECENT_EVENTS})",
    "incidents": f"event IN ({_RECENT_EVENTS})",
    "shots": f"incident IN ({_RECENT_INCIDENTS})",
}


def has_room(database: Database) -> bool:
    """For more than one batch, so that the station does not go back and forth."""
    try:
        with database.writing() as db:
            db.execute("REPLACE INTO clips VALUES ('', '', randomblob(?))", (_ROOM_BYTES,))
        with database.writing() as db:
            db.execute("DELETE FROM clips WHERE node = '' AND alert = ''")
    except sqlite3.OperationalError:
        return False
    return True


def working_copy(database: Database) -> MemoryDatabase:
    """What decides whether a new alert gets a notice, as far as it can be read."""
    copy = MemoryDatabase()
    with suppress(sqlite3.DatabaseError), database.reading() as source, copy.writing() as db:
        db.execute("DELETE FROM station")
        for table, condition in _KEPT.items():
            copy_rows(db, table, source.execute(f"SELECT * FROM {table} WHERE {condition}"))
    return copy
