import sqlite3

import pytest

from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Entry, Store
from edge.station import fleet
from edge.station.clock import DAY_MS
from edge.station.simulated import SimulatedNode

DAMAGED = "a file on its card is damaged"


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
        ({"problems": ["the last good settings are used: node.yaml is empty"]}, DAMAGED, "card"),
        ({"state": "deaf", "problems": ["no threat can be heard: RuntimeError"]}, DAMAGED, "card"),
    ],
)
def test_a_node_that_needs_a_visit_says_why_and_what_to_bring(room, facts, why, bring):
    room.take(SimulatedNode("a", **facts).status(room.now))
    assert list(visits(room)) == [why] and bring in visits(room)[why]


def test_a_card_that_has_turned_read_only_needs_one_in_the_nodes_own_words(room, tmp_path, monkeypatch):
    def refuse(*_):
        error = sqlite3.OperationalError("attempt to write a readonly database")
        error.sqlite_errorname = "SQLITE_READONLY"
        raise error

    node, outbox = SimulatedNode("a"), Outbox(tmp_path, 100)
    node.alert("gunshot", room.now)
    monkeypatch.setattr(Store, "add", refuse)
    outbox.add([Entry(node.alerts[0])])
    room.take(node.status(room.now, problems=outbox.problems))
    outbox.close()
    assert list(visits(room)) == ["card cannot be written"]


def test_a_status_that_damage_has_garbled_does_not_blank_the_page(room):
    room.take(SimulatedNode("a").status(room.now))
    with room.database.writing() as db:
        db.execute("UPDATE nodes SET status = substr(status, 9)")
    assert visits(room) == {}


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
