import io
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from edge.station.database import Database
from edge.station.simulated import SimulatedNode
from edge.system.errors import InputError
from tests.station.harness import zero_page

WRITTEN_MS = 1_790_000_000_000


@pytest.fixture
def old_file(tmp_path):
    (tmp_path / "station").mkdir()
    with closing(sqlite3.connect(tmp_path / "station/station.db")) as db:
        db.executescript(Path(__file__).with_name("version_1.sql").read_text())
    return tmp_path / "station/station.db"


def columns_of(path):
    with closing(sqlite3.connect(path)) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        return {table: [row[1] for row in db.execute(f"PRAGMA table_info({table})")] for table in tables}


def rows_of(path, columns):
    with closing(sqlite3.connect(path)) as db:
        return {
            table: set(db.execute(f"SELECT {', '.join(names)} FROM {table}"))
            for table, names in columns.items()
        }


def layout_of(path):
    with closing(sqlite3.connect(path)) as db:
        entries = set(db.execute("SELECT type, name, tbl_name FROM sqlite_schema"))
        return entries, db.execute("PRAGMA user_version").fetchone(), columns_of(path)


def test_every_row_of_version_1_is_kept_in_the_tables_of_a_new_file(old_file, tmp_path):
    columns = columns_of(old_file)
    columns["nodes"].remove("unwell_ms")
    before = rows_of(old_file, columns)
    for folder in (old_file.parent, tmp_path / "new"):
        Database(folder).close()
    assert rows_of(old_file, columns) == before and len(before["alerts"]) == 7
    assert layout_of(old_file) == layout_of(tmp_path / "new/station.db")


def test_a_migrated_station_goes_on_where_it_was(old_file, told):
    room = told.room
    assert sorted(notice["title"] for notice in told()) == [
        "Chainsaw at a",
        "Gunshot at a",
        "TEST: alert from b",
    ]
    shot = room.get("event", id=1)
    assert [clip["alert"] for clip in shot["clips"]] == ["first", "other", "second"]
    assert [each["latitude"] for each in shot["event"]["incidents"]] == pytest.approx([52, 52.009], abs=1e-3)
    # Version 1 could play only the first, so its verdict cannot have covered the second.
    export = zipfile.ZipFile(io.BytesIO(room.http.get("/api/verdicts.zip").content))
    assert [export.read(name) for name in export.namelist() if name.endswith(".opus")] == [b"OggS1"]

    node = SimulatedNode("a")
    room.take(node.alert("chainsaw", WRITTEN_MS + 9000, incident="saw", phase="end"))
    assert told() == []
    room.take(node.alert("gunshot", WRITTEN_MS + 60_000, incident="shot", phase="update", count=3))
    assert [notice["title"] for notice in told()] == ["Gunshot again at a"]


def test_a_damaged_file_of_version_1_is_repaired_and_migrated(old_file, make_room):
    zero_page(old_file, "incidents_by_node")
    room = make_room()
    assert (len(room.get("alerts")), room.get("event", id=1)["event"]["verdict"]) == (7, "false")
    assert "damaged" in room.station.faults()[0]


def test_a_database_from_a_newer_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "station.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer"):
        Database(tmp_path)


@pytest.mark.parametrize("number", [0, 1, 2 + 2**16])
def test_a_damaged_version_number_changes_nothing(make_room, number):
    room = make_room()
    room.take(SimulatedNode("a").alert("gunshot", room.now))
    with room.database.writing() as db:
        db.execute(f"PRAGMA user_version = {number}")
    assert len(make_room().threats()) == 1
