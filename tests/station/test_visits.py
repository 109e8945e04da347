import pytest

from edge.station import fleet
from edge.station.clock import DAY_MS
from edge.station.simulated import SimulatedNode


def visits(room):
    (node,) = room.get("overview")["nodes"]
    assert room.get("node", id=node["id"])["node"]["visits"] == node["visits"]
    return {visit["why"]: visit["bring"] for visit in node["visits"]}


@pytest.mark.parametrize(
    ("facts", "why", "bring"),
    [
        ({"state": "resting", "microphone": {"state": "missing"}}, "no microphone is found", "microphone"),
        ({"state": "deaf", "microphone": {"state": "flat"}}, "microphone gives no sound", "microphone"),
        ({"microphone": {"state": "ok", "faults": ["hum"]}}, "microphone hums", "shielded cable"),
        ({"battery": {"tier": "saving", "percent": 31}}, "battery low (31%)", "battery"),
        ({"state": "asleep", "battery": {"tier": "flat"}}, "battery flat", "battery"),
        ({"disk_free_mb": 20}, "card nearly full", "card"),
        ({"problems": ["outbox.db: Read-only file system"]}, "card cannot be written", "card"),
    ],
)
def test_a_node_that_needs_a_visit_says_why_and_what_to_bring(room, facts, why, bring):
    room.take(SimulatedNode("a", **facts).status(room.now))
    assert list(visits(room)) == [why] and bring in visits(room)[why]


def test_a_resting_node_with_one_i2s_microphone_needs_none(room):
    microphone = {"state": "off", "faults": ["dead_channel"]}
    room.take(SimulatedNode("a", state="resting", microphone=microphone, disk_free_mb=9000).status(room.now))
    assert visits(room) == {}


def test_a_silent_node_keeps_the_fault_that_it_last_reported(room):
    room.now -= DAY_MS
    room.take(SimulatedNode("a", battery={"tier": "saving", "volts": 11.6}).status(room.now))
    assert list(visits(room)) == ["has gone silent", "battery low"]


def test_a_planned_node_is_listed_before_it_connects(room):
    with room.database.writing() as db:
        fleet.plan(db, [("a", 52, 23)])
    assert list(visits(room)) == ["has never connected"]
