"""Making a new station.db, or bringing an older one up to date."""

import secrets
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from sqlite3 import Connection

from edge.station.clock import now_ms

VERSION = 2

_BEFORE_SCHEMA = """
DROP INDEX incidents_by_event; DROP INDEX incidents_by_node; DROP INDEX shots_by_node;
DROP INDEX events_by_shelf; DROP INDEX events_by_label; DROP INDEX events_to_announce;
DROP INDEX events_judged;
ALTER TABLE incidents RENAME TO old_incidents;
ALTER TABLE events RENAME TO old_events;
ALTER TABLE nodes RENAME TO old_nodes;
ALTER TABLE station ADD COLUMN listened_ms INTEGER NOT NULL DEFAULT 0;
"""

# Version 1 kept only a node's present place, and played only an incident's first clip.
_AFTER_SCHEMA = """
INSERT INTO nodes (
    id, heard_ms, status, latitude, longitude, reported, allowance_ms, problems, silence_announced, retired,
    unwell_since_ms, first_seq, first_ms
)
SELECT id, heard_ms, status, latitude, longitude, reported, allowance_ms, problems, silence_announced,
    retired, iif(unwell_ms IS NULL, NULL, 0), 0, 0
FROM old_nodes;

INSERT INTO incidents (
    id, event, node, name, kind, label, test, began_ms, last_ms, synced, ended, confidence, count, clip_alert,
    latitude, longitude, claimed_ms
)
SELECT old.id, event, node, name, kind, label, test, max(began_ms, 0), last_ms, synced, ended, confidence,
    count, clip_alert, latitude, longitude, iif(synced, last_ms, NULL)
FROM old_incidents AS old LEFT JOIN nodes ON nodes.id = old.node;

CREATE TEMP TABLE old_alerts AS
SELECT incidents.id AS incident, event, arrival, alerts.id AS alert, clip_alert,
    json_extract(body, '$.clip') AS clip, json_extract(body, '$.confidence') AS confidence,
    iif(synced, min(last_ms, round((julianday(json_extract(body, '$.time')) - 2440587.5) * 864e5)), began_ms)
        AS time_ms
FROM alerts CROSS JOIN incidents
    ON name = json_extract(body, '$.incident') AND incidents.node = alerts.node
    AND kind = json_extract(body, '$.kind') AND label = json_extract(body, '$.label')
    AND test = coalesce(json_extract(body, '$.test'), 0)
WHERE iif(json_valid(body), json_extract(body, '$.phase') != 'end' OR json_extract(body, '$.clip'), 0);

INSERT INTO events (id, kind, label, test, last_ms, announced, verdict, arrival, arrived_ms, notices)
SELECT id, kind, label, test, last_ms, announced, verdict, coalesce(arrival, 0), last_ms, announced
FROM old_events
LEFT JOIN (SELECT event AS id, max(arrival) AS arrival FROM old_alerts GROUP BY event) USING (id);

INSERT INTO incident_clips
SELECT incident, alert, time_ms, confidence, alert IS clip_alert OR verdict IS NULL
FROM old_alerts JOIN events ON events.id = event
WHERE clip AND length(alert) <= 64 AND alert NOT GLOB '*[^A-Za-z0-9_-]*';

DROP TABLE old_alerts; DROP TABLE old_incidents; DROP TABLE old_events; DROP TABLE old_nodes;
"""


def version_of(db: Connection) -> int:
    """By its tables, unless its number is a later one: one flipped bit must not strand a station."""
    (stated,) = db.execute("PRAGMA user_version").fetchone()
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_schema")}
    if VERSION < stated < 128 and not (
        (stated ^ VERSION).bit_count() == 1 and columns_of(db) == our_columns()
    ):
        return int(stated)
    return 2 if "incident_clips" in tables else int(bool(tables))


def columns_of(db: Connection) -> set[tuple[str, str | None]]:
    """Each table's columns, and each index's name."""
    query = "SELECT t.name, c.name FROM sqlite_schema AS t LEFT JOIN pragma_table_info(t.name) AS c"
    return {(table, column) for table, column in db.execute(query) if not table.startswith("sqlite_")}


@cache
def our_columns() -> set[tuple[str, str | None]]:
    with closing(sqlite3.connect(":memory:")) as db:
        migrate(db, 0)
        return columns_of(db)


def migrate(db: Connection, version: int) -> None:
    """From `version`, which is 0 for an empty file. It is one transaction, so a power cut changes nothing."""
    schema = Path(__file__).with_name("schema.sql").read_text()
    if version == 0:
        identity = f"'{secrets.token_hex(4)}', '{secrets.token_hex(32)}', {now_ms()}"
        script = f"{schema} INSERT INTO station (id, secret, created_ms) VALUES ({identity});"
    else:
        script = _BEFORE_SCHEMA + schema + _AFTER_SCHEMA
    with db:
        db.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {VERSION};")
