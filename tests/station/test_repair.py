import json
import random
import shutil
from contextlib import closing

import pytest

from edge.station.database import Database
from edge.station.simulated import SimulatedNode
from edge.system.errors import InputError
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
    assert (room.database.id == station_id, list(room.conditions())) == (tree != "station", ["a"])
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


def test_only_the_station_itself_repairs(tmp_path):
    (tmp_path / "station.db").write_bytes(b"rubbish" * 1000)
    with pytest.raises(InputError, match=r"station\.db is damaged"):
        Database(tmp_path)
    assert (tmp_path / "station.db").read_bytes() == b"rubbish" * 1000
