"""Taking data out: incidents for a spreadsheet, and verdicts for `train` and `tune`."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from pathlib import Path
from sqlite3 import Connection
from typing import IO

from edge.datasets.taxonomy import BACKGROUND
from edge.mqtt.messages.fields import iso
from edge.station import clips
from edge.station.clock import from_ms
from edge.system.csv_cells import safe_cell
from edge.system.errors import InputError

INCIDENT_COLUMNS = (
    *("time", "local_date", "local_time", "duration_s", "clock", "node", "latitude", "longitude", "kind"),
    *("label", "common_name", "confidence", "count", "verdict", "test", "event", "incident"),
)
VERDICT_COLUMNS = ("path", "label", "group", "verdict", "alert_label", "confidence", "node", "time")

# The events table leads, by the index that orders it, so the first rows are ready at once.
_INCIDENTS = """
SELECT incidents.*, verdict, common_name
FROM events CROSS JOIN incidents ON incidents.event = events.id
LEFT JOIN common_names ON common_names.label = events.label
WHERE {} ORDER BY events.id
"""


def incidents_csv(db: Connection, since_ms: int | None, threats_only: bool, zone: tzinfo) -> Iterator[bytes]:
    """A row for each incident, in order of arrival. The byte-order mark tells Excel that it is UTF-8."""
    yield "\ufeff".encode() + _csv([INCIDENT_COLUMNS])
    where = "(?1 IS NULL OR events.last_ms >= ?1) AND (NOT ?2 OR +category IN ('unchecked', 'checked'))"
    cursor = db.execute(_INCIDENTS.format(where), (since_ms, threats_only))
    while rows := cursor.fetchmany(1000):
        yield _csv(
            (
                iso(from_ms(row["began_ms"])),
                *f"{from_ms(row['began_ms']).astimezone(zone):%Y-%m-%d %H:%M:%S}".split(),
                round((row["last_ms"] - row["began_ms"]) / 1000),
                "synced" if row["synced"] else "unsynced",
                *(row[name] for name in ("node", "latitude", "longitude", "kind", "label", "common_name")),
                *(row["confidence"], row["count"] or None, row["verdict"], "test" * row["test"]),
                *(row["event"], row["name"]),
            )
            for row in rows
        )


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
    for row in db.execute(_INCIDENTS.format("verdict IS NOT NULL AND NOT events.test")):
        label = row["label"] if row["verdict"] == "real" else BACKGROUND
        time = iso(from_ms(row["began_ms"]))
        # One saw or storm makes many incidents in a day, and they must not fall on both sides of a split.
        group = groups.setdefault(row["event"], f"{time[:10]} {row['node']}")
        path = ""
        if opus := clips.fetched(db, row["node"], row["clip_alert"]):
            path = f"{_file_name(label)}/{time[:10]}_{_file_name(row['node'])}_{row['id']}.opus"
            yield path, opus
        manifest.append(
            (path, label, group, row["verdict"], row["label"], row["confidence"], row["node"], time)
        )
    yield "manifest.csv", _csv(manifest)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text)[:50].strip("_-") or "unnamed"


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [safe_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()
