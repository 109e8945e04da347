"""Taking data out: incidents for a spreadsheet, and verdicts for `train` and `tune`."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from pathlib import Path
from sqlite3 import Connection, Row
from typing import IO

from edge.datasets.taxonomy import BACKGROUND
from edge.mqtt.messages.fields import iso
from edge.station.clock import from_ms
from edge.station.location import store
from edge.station.location.shapes import Location
from edge.system.csv_cells import safe_cell
from edge.system.errors import InputError

INCIDENT_COLUMNS = (
    *("time", "local_date", "local_time", "duration_s", "clock", "node", "latitude", "longitude", "kind"),
    *("label", "common_name", "confidence", "count", "verdict", "test", "event", "incident", "timezone"),
    *("level", "source_latitude", "source_longitude", "source_error_m"),
)
VERDICT_COLUMNS = (
    *("path", "label", "group", "verdict", "alert_label", "confidence", "node", "time"),
    *("event", "incident", "level"),
)

_COLUMNS = """
incidents.*, verdict, common_name,
iif(incidents.possible, iif(promoted IS NULL, 'possible', 'promoted'), 'sure') AS level
"""
# The incidents lead, by the index that orders them, so the first rows are ready at once.
_INCIDENTS = f"""
SELECT {_COLUMNS} FROM incidents CROSS JOIN events ON events.id = event
LEFT JOIN common_names ON common_names.label = events.label
WHERE began_ms >= ?1 AND (NOT ?2 OR category IN ('unchecked', 'checked')) ORDER BY began_ms, incidents.id
"""
_JUDGED = f"""
SELECT {_COLUMNS} FROM events CROSS JOIN incidents ON events.id = event
LEFT JOIN common_names ON common_names.label = events.label
WHERE verdict IS NOT NULL AND NOT events.test ORDER BY event, incidents.id
"""
_COVERED_CLIPS = """
SELECT opus FROM incident_clips JOIN clips USING (alert)
WHERE incident = ? AND node = ? AND covered ORDER BY time_ms, alert
"""


def incidents_csv(db: Connection, since_ms: int | None, threats_only: bool, zone: tzinfo) -> Iterator[bytes]:
    """A row for each incident, in order of time. The byte-order mark tells Excel that it is UTF-8."""
    yield "\ufeff".encode() + _csv([INCIDENT_COLUMNS])
    points = store.points_by_incident(db)
    cursor = db.execute(_INCIDENTS, (since_ms or 0, threats_only))
    while rows := cursor.fetchmany(1000):
        yield _csv(
            (
                iso(from_ms(row["began_ms"])),
                *f"{from_ms(row['began_ms']).astimezone(zone):%Y-%m-%d %H:%M:%S}".split(),
                round((row["last_ms"] - row["began_ms"]) / 1000),
                "synced" if row["synced"] else "unsynced",
                *(row[name] for name in ("node", "latitude", "longitude", "kind", "label", "common_name")),
                *(row["confidence"], row["count"] or None, row["verdict"], "test" * row["test"]),
                *(row["event"], row["name"], str(zone), row["level"]),
                *_source(db, row, points),
            )
            for row in rows
        )


def _source(db: Connection, row: Row, points: dict[int, Location]) -> tuple[float | None, ...]:
    """An event's one place is that of all its hearers. Of two guns, each has the one that it helped fix."""
    places = store.of_event(db, row["event"]) if points and row["kind"] == "gunshot" else []
    point = places[0] if len(places) == 1 and places[0].is_position else points.get(row["id"])
    return (point.latitude, point.longitude, point.radius_m) if point else (None, None, None)


def count_verdicts(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM events WHERE verdict IS NOT NULL AND NOT test").fetchone()[0])


def verdicts_to_folder(db: Connection, folder: Path) -> int:
    """Returns the number of clips."""
    if folder.exists() and any(folder.iterdir()):
        # A clip whose verdict has changed would be left in its old class as well.
        raise InputError(f"{folder} is not empty; name a new folder")
    files = 0
    for name, content in _verdict_files(db):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        files += 1
    return files - 1


def verdicts_to_zip(db: Connection, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in _verdict_files(db):
            archive.writestr(f"verdicts/{name}", content)


def _verdict_files(db: Connection) -> Iterator[tuple[str, bytes]]:
    manifest: list[tuple[object, ...]] = [VERDICT_COLUMNS]
    groups: dict[int, str] = {}
    for row in db.execute(_JUDGED):
        label = row["label"] if row["verdict"] == "real" else BACKGROUND
        time = iso(from_ms(row["began_ms"]))
        # One saw or storm makes many incidents in a day, and they must not fall on both sides of a split.
        group = groups.setdefault(row["event"], f"{time[:10]} {row['node']}")
        stem = f"{_file_name(label)}/{time[:10]}_{_file_name(row['node'])}_{row['id']}"
        paths: list[str] = []
        for (opus,) in db.execute(_COVERED_CLIPS, (row["id"], row["node"])):
            paths.append(f"{stem}_{len(paths) + 1}.opus" if paths else f"{stem}.opus")
            yield paths[-1], opus
        facts = label, group, row["verdict"], row["label"], row["confidence"], row["node"], time
        manifest += [(path, *facts, row["event"], row["id"], row["level"]) for path in paths or [""]]
    yield "manifest.csv", _csv(manifest)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text)[:50].strip("_-") or "unnamed"


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [safe_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()
