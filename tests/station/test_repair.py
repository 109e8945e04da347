import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from edge.config.station import StationSettings
from edge.station.context import Station
from edge.station.database import Database
from edge.station.repair import repair
from edge.station.simulated import SimulatedNode
from edge.system.errors import InputError
from tests.card import on_a_card
from tests.station.harness import Room, zero_page

ALERTS = 120


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A closed station with one verdict, and the node that holds its alerts."""
    folder, node = tmp_path_factory.mktemp("sound"), SimulatedNode("a")
    with closing(Room(folder)) as room:
        room.take(*(node.alert(["gunshot", "Parus major"][n % 2], room.now - n) for n in range(ALERTS)))
        room.take(node.status(room.now))
        room.post("verdict", id=1, verdict="real")
    return folder, node, room.database.id


@pytest.fixture
def file(sound, tmp_path):
    shutil.copytree(sound[0], tmp_path / "station")
    return tmp_path / "station/station.db"


def readable_ids(file, node):
    content = file.read_bytes()
    return {alert.id for alert in node.alerts if alert.encode() in content}


@pytest.mark.parametrize(
    "tree", ["alerts", "incidents", "events", "nodes", "station", "events_by_label", None]
)
def test_one_zeroed_page_loses_no_alert_that_is_still_in_the_file(sound, file, make_room, tree):
    """A table's first page leads to all its others, and the file's first page (None) to every table."""
    _, node, station_id = sound
    zero_page(file, tree)
    damaged = file.read_bytes()
    room = make_room()
    assert {alert["id"] for alert in room.get("alerts", limit=1000)} == {alert.id for alert in node.alerts}
    assert len(room.http.get("/api/incidents.csv").text.splitlines()) == 1 + ALERTS
    assert (room.database.id, list(room.conditions())) == (station_id, ["a"])
    assert room.get("species")["species"][0]["total"] == ALERTS // 2
    assert room.get("records")["verdicts"] == (tree not in ("incidents", "events", None))
    (aside,) = file.parent.glob("station-damaged-*.db")
    assert aside.read_bytes() == damaged and aside.name in room.get("overview")["faults"][0]


def test_destroyed_alerts_are_counted_told_and_asked_for_again(sound, file, make_room, make_endpoint):
    _, node, _ = sound
    content = bytearray(file.read_bytes())
    while (at := content.find(node.alerts[50].encode())) >= 0:
        content[at - at % 4096 : at - at % 4096 + 4096] = bytes(4096)
    file.write_bytes(content)
    readable, hook = readable_ids(file, node), make_endpoint()
    room = make_room(forward={"webhook": hook.url})
    assert {alert["id"] for alert in room.get("alerts", limit=1000)} == readable
    room.take(node.status(room.now))
    room.answer_as(node)
    room.deliver()
    (notice,) = hook.taken
    assert f"Alerts saved: {len(readable)}. Destroyed: {ALERTS - len(readable)};" in notice["text"]
    assert len(room.get("alerts", limit=1000)) == ALERTS


def test_a_file_that_is_cut_short_or_overwritten_anywhere_still_starts(sound, tmp_path):
    folder, node, _ = sound
    for seed in range(8):
        rng, content = random.Random(seed), bytearray((folder / "station.db").read_bytes())
        at = rng.randrange(len(content))
        content[at : None if seed % 4 == 0 else at + 3000] = b"" if seed % 4 == 0 else rng.randbytes(3000)
        (tmp_path / str(seed)).mkdir()
        (file := tmp_path / f"{seed}/station.db").write_bytes(content)
        readable = readable_ids(file, node)
        with closing(Room(file.parent)) as room:
            assert len(room.take(SimulatedNode("b").alert("chainsaw", room.now))) == 1
            with room.database.reading() as db:
                assert {id_ for (id_,) in db.execute("SELECT id FROM alerts")} >= readable


def test_damage_that_is_met_while_running_is_repaired_then(file, make_room):
    room = make_room()
    zero_page(file, "alerts")
    assert room.http.get("/api/alerts").status_code == 503
    assert len(json.loads(room.http.get("/api/alerts?limit=1000").text)) == ALERTS
    assert len(room.take(SimulatedNode("b").alert("chainsaw", room.now))) == 1


def test_an_emptied_file_is_reported_and_the_station_keeps_its_queue_at_the_broker(sound, file, make_room):
    file.write_bytes(b"")
    room = make_room()
    assert room.database.id == sound[2]
    assert "the file is empty" in room.station.faults()[0]


@pytest.mark.parametrize(("at", "value"), [(63, 3), (63, 66), (18, 6), (47, 36)])
def test_a_flipped_bit_in_the_header_loses_nothing(file, make_room, at, value):
    with file.open("r+b") as content:
        content.seek(at)
        content.write(bytes([value]))
    room = make_room()
    assert len(room.take(SimulatedNode("b").alert("chainsaw", room.now))) == 1
    assert len(room.get("alerts", limit=1000)) == ALERTS + 1


def killed(room, node, shots):
    """The files as a power cut leaves them, with the shots only in the log."""
    with closing(room):
        for n in range(shots):
            room.take(node.alert("gunshot", room.now - 600_000 * n))
        left = {file: file.read_bytes() for file in room.database.path.parent.glob("station.db*")}
    for file, content in left.items():
        if not file.name.endswith("-shm"):
            file.write_bytes(content)


def test_one_bad_byte_in_the_log_does_not_take_the_later_alerts_with_it(tmp_path):
    killed(Room(tmp_path), SimulatedNode("a"), shots=3)
    with (tmp_path / "station.db-wal").open("r+b") as log:
        log.seek(40)
        log.write(b"junk")
    with closing(Room(tmp_path)) as room:
        assert len(room.take()) == len(room.get("alerts")) == 3


@on_a_card
def test_a_station_starts_on_a_full_disk_after_a_power_cut_and_with_a_damaged_file(card):
    for damaged in (False, True):
        card.wipe()
        killed(room := Room(card.folder), SimulatedNode("a"), shots=1)
        if damaged:
            (card.folder / "station.db").write_bytes(b"junk" * 5000)
        with card.full(), closing(Database(card.folder, repair)) as database:
            assert database.id == room.database.id
            station = Station(database, StationSettings(), "forest")
            with pytest.raises(sqlite3.OperationalError) as failure:
                station.take(station.current, [shot := SimulatedNode("b").alert("gunshot", room.now)])
            station.storage_failed(failure.value)
            assert len(station.current.take([shot], room.now)) == 1


def test_only_the_station_itself_repairs(tmp_path):
    (tmp_path / "station.db").write_bytes(b"rubbish" * 1000)
    with pytest.raises(InputError, match=r"station\.db is damaged"):
        Database(tmp_path)
    assert (tmp_path / "station.db").read_bytes() == b"rubbish" * 1000


def test_a_summary_of_resent_alerts_does_not_hide_a_new_one_under_an_old_id(tmp_path, make_endpoint):
    hook, node = make_endpoint(), SimulatedNode("a")
    shots = [node.alert("gunshot", 1_800_000_000_000 + 3_600_000 * n) for n in range(7)]
    for batch in (shots[-1:], shots):
        with closing(Room(tmp_path, forward={"webhook": hook.url})) as room:
            room.now = 1_800_030_000_000
            room.take(*batch)
            room.deliver()
        (tmp_path / "station.db").write_bytes(b"")
    alone, summary = (notice for notice in hook.taken if notice["type"] == "threat")
    assert (summary["events"], summary["id"] != alone["id"]) == (7, True)
