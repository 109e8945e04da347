"""What a verdict covers, and what an incident keeps."""

import csv
import io
import zipfile

import pytest

from edge.station.clock import DAY_MS, MINUTE_MS
from edge.station.simulated import SimulatedNode
from tests.station.harness import km_north, placed_nodes, titles


def manifest(room):
    archive = zipfile.ZipFile(io.BytesIO(room.http.get("/api/verdicts.zip").content))
    return list(csv.DictReader(io.StringIO(archive.read("verdicts/manifest.csv").decode())))


def fetch_every_clip(room, node, event):
    for clip in room.get("event", id=event)["clips"]:
        room.post("clip", id=clip["incident"], alert=clip["alert"])
    room.answer_as(node)


@pytest.mark.parametrize("label", ["gunshot", "chainsaw"])
@pytest.mark.parametrize(
    "step_ms", [2 * MINUTE_MS, 0, -DAY_MS], ids=["later", "same time", "clock went back"]
)
def test_what_is_heard_after_a_verdict_is_listed_forwarded_and_unlabelled(told, label, step_ms):
    room, node = told.room, SimulatedNode("a")
    (knock,) = room.take(node.alert(label, room.now, confidence=0.86, count=1))
    room.post("verdict", id=knock.id, verdict="false")
    (first,) = told()
    heard_ms, room.now = room.now + step_ms, room.now + 2 * MINUTE_MS
    room.take(node.update(heard_ms, confidence=0.95, count=2), node.end(heard_ms, confidence=0.96, count=2))
    (second,) = told()
    (real,) = room.threats()
    assert (second["type"], second["event"]) == ("threat", real["id"]) and second["id"] != first["id"]
    assert (real["verdict"], real["confidence"], real["incidents"][0]["count"]) == (None, 0.96, 1)
    for event in (knock.id, real["id"]):
        fetch_every_clip(room, node, event)
    assert [(row["label"], row["confidence"], row["event"]) for row in manifest(room)] == [
        ("background", "0.86", "1")
    ]


def test_the_neighbours_of_a_shot_after_a_verdict_join_the_new_threat(told):
    room = told.room
    a, b = placed_nodes(room, a=0, b=1)
    (knock,) = room.take(a.alert("gunshot", room.now))
    room.post("verdict", id=knock.id, verdict="false")
    told(2 * MINUTE_MS)
    room.take(b.alert("gunshot", room.now - 1000))
    room.take(a.update(room.now))
    assert titles(told()) == ["Gunshot at b"]
    assert [[each["node"] for each in event["incidents"]] for event in room.threats()] == [["b", "a"]]
    assert [row["node"] for row in manifest(room)] == ["a"]


def test_a_hearer_that_the_verdict_did_not_cover_is_a_new_threat(told):
    room = told.room
    a, b = placed_nodes(room, a=0, b=1)
    (event,) = room.take(a.alert("gunshot", room.now - 1000))
    room.post("verdict", id=event.id, verdict="false")
    room.take(b.alert("gunshot", room.now))
    assert sorted(titles(told())) == ["Gunshot at a", "Gunshot at b"]
    assert [event["incidents"][0]["node"] for event in room.threats()] == ["b"]


@pytest.mark.parametrize("clock_error_ms", [0, -3 * DAY_MS, 3 * DAY_MS])
@pytest.mark.parametrize(("ran_on_ms", "threats"), [(-5000, 0), (5 * MINUTE_MS, 1)])
def test_an_end_is_a_new_threat_only_if_the_saw_outlasted_the_verdict(
    room, clock_error_ms, ran_on_ms, threats
):
    node, judged_ms = SimulatedNode("a"), room.now
    room.now -= MINUTE_MS
    (event,) = room.take(node.alert("chainsaw", room.now + clock_error_ms, confidence=0.85, count=1))
    room.post("verdict", id=event.id, verdict="false")
    room.now += 10 * MINUTE_MS
    room.take(node.end(judged_ms + ran_on_ms + clock_error_ms, confidence=0.93, count=20))
    assert len(room.threats()) == threats
    assert manifest(room)[0]["confidence"] == ("0.85" if threats else "0.93")


def test_an_export_has_each_clip_that_the_verdict_covered_with_the_incidents_peak(room):
    node = SimulatedNode("a")
    start = node.alert("gunshot", room.now - 9000, confidence=0.86)
    second, third = node.update(room.now - 6000, peak=0.97), node.update(room.now - 3000)
    (event,) = room.take(start, third)
    room.post("verdict", id=event.id, verdict="real")
    room.take(second)
    fetch_every_clip(room, node, event.id)
    assert [clip["state"] for clip in room.get("event", id=event.id)["clips"]] == ["ready"] * 3
    rows = manifest(room)
    assert [(row["confidence"], row["incident"]) for row in rows] == [("0.97", "1")] * 2
    assert len({row["path"] for row in rows}) == 2 and room.threats() == []


@pytest.mark.parametrize(
    ("after_ms", "fields", "notices"),
    [
        pytest.param(4 * MINUTE_MS, {"resumed": True}, 1, id="says that it resumed"),
        pytest.param(15 * MINUTE_MS, {"count": 40}, 1, id="counted few hits"),
        pytest.param(15 * MINUTE_MS, {"count": 500}, 0, id="never paused"),
    ],
)
def test_a_saw_that_starts_again_reaches_the_ranger(told, after_ms, fields, notices):
    room, node = told.room, SimulatedNode("a")
    room.take(node.alert("chainsaw", room.now, count=1))
    told(after_ms)
    room.take(node.update(room.now, **fields))
    assert titles(told()) == ["Chainsaw again at a"] * notices
    assert len(room.threats()) == 1


def test_moving_a_node_does_not_move_its_past(room):
    node = SimulatedNode("a")
    room.take(node.alert("gunshot", room.now - 3000), node.status(room.now - 2000, **km_north(0)))
    room.take(node.status(room.now - 1000, latitude=53, longitude=23), node.alert("gunshot", room.now))
    assert [event["incidents"][0]["latitude"] for event in room.threats()] == [53, 52]


@pytest.mark.parametrize("fields", [{"duration_s": 2.1}, {}])
def test_an_unsynced_incident_lasts_as_long_as_its_node_measured(room, fields):
    node = SimulatedNode("a")
    room.take(node.alert("gunshot", 5000, clock="unsynced"))
    room.now += 39_000
    room.take(node.end(7100, clock="unsynced", **fields))
    (event,) = room.threats()
    assert event["last_ms"] - event["began_ms"] == 2100
