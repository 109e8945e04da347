import itertools
import json
import random
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.messages import compact, digest
from edge.station import fleet
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.simulated import SimulatedNode
from tests.station.harness import Room, placed_nodes, titles

BARE = {
    "v": 1,
    "id": "any / opaque string",
    "node": "ridge-07",
    "kind": "species",
    "label": "Parus major",
    "incident": "one",
    "phase": "start",
    "time": "2025-03-04T05:06:07.890Z",
    "clock": "synced",
    "confidence": 0.97,
}


def bare(**changes):
    return "forest/ridge-07/alert/species", json.dumps(BARE | changes).encode()


def test_an_alert_with_only_the_fixed_fields_is_served_as_it_came(room):
    room.take(bare())
    assert room.get("alerts") == [BARE]
    assert room.conditions() == {"ridge-07": "unknown"}


def test_an_alert_is_stored_once_whether_it_comes_as_json_compact_or_in_a_digest(room):
    node = SimulatedNode("a")
    as_json, _, _ = [node.alert(label, room.now) for label in ("gunshot", "chainsaw", "Strix aluco")]
    packed = [(node.topics.alert(alert.kind), compact.pack(alert)) for alert in node.alerts[:2]]
    room.take(as_json, *packed, (node.topics.digest, digest.pack(node.alerts)), as_json)
    assert [alert["id"] for alert in room.get("alerts")] == [alert.id for alert in reversed(node.alerts)]
    assert room.get("records")["counts"] == {"repeat": 4}


def test_bad_messages_are_counted_and_the_rest_of_their_batch_is_stored(room):
    room.take(
        ("forest/ridge-07/alert/species", b"\xff not JSON"),
        ("forest/ridge-07/digest", b"not gzip"),
        ("forest/ridge-07/status", b""),
        bare(v=2),
        bare(confidence=7),
        bare(padding="x" * 70_000),
        bare(node="another"),
        ("forest/ridge-07/clip/abc", b"OggS"),
        bare(),
    )
    assert room.get("alerts") == [BARE]
    assert room.get("records")["counts"] == {"junk": 5, "oversized": 1, "wrong_node": 1, "unasked_clip": 1}


def test_alerts_are_a_hundred_by_default_and_ten_thousand_at_most(room):
    with room.database.writing() as db:
        db.executemany("INSERT INTO alerts VALUES (?1, ?1, 'a', ?1)", [(n,) for n in range(10_001)])
    assert room.get("alerts") == list(range(10_000, 9_900, -1))
    assert [len(room.get("alerts", limit=limit)) for limit in (0, 3, 10**30)] == [0, 3, 10_000]
    for limit in ("-1", "many"):
        refused = room.http.get("/api/alerts", params={"limit": limit})
        assert refused.status_code == 400
        assert refused.json()["error"].startswith("limit")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_phases_in_any_order_make_the_same_incident(room, order):
    node, began = SimulatedNode("a"), room.now - HOUR_MS
    phases = [
        node.alert("chainsaw", began, incident="i", confidence=0.85),
        node.alert("chainsaw", began + 15 * MINUTE_MS, incident="i", phase="update", clip=None),
        node.end(began + 20 * MINUTE_MS, confidence=0.99, duration_s=1200),
    ]
    for index in order:
        room.take(phases[index])
    (event,) = room.threats()
    assert (event["began_ms"], event["last_ms"]) == (began, began + 20 * MINUTE_MS)
    assert (event["progress"], event["confidence"]) == ("ended", 0.99)
    assert [clip["alert"] for clip in room.get("event", id=1)["clips"]] == [node.alerts[0].id]


def test_an_incident_whose_end_never_comes_stops_being_live(room):
    node = SimulatedNode("a")
    room.take(node.alert("chainsaw", room.now - 10 * MINUTE_MS), node.alert("chainsaw", room.now - HOUR_MS))
    assert [event["progress"] for event in room.threats()] == ["live", "unfinished"]


def test_a_wrong_clock_neither_buries_a_threat_nor_pins_it_to_the_top(room):
    room.now -= 2 * MINUTE_MS
    room.take(SimulatedNode("future").alert("gunshot", room.now + 900 * DAY_MS))
    room.now += MINUTE_MS
    room.take(SimulatedNode("right").alert("gunshot", room.now - 1000))
    room.take(SimulatedNode("1970").alert("gunshot", 5000, clock="unsynced"))
    heard = [event["incidents"][0] for event in room.threats()]
    assert [each["node"] for each in heard] == ["1970", "right", "future"]
    assert (heard[0]["began_ms"], heard[0]["synced"]) == (room.now, False)


def test_a_threat_that_shares_an_incident_id_with_a_bird_is_still_a_threat(room):
    room.take(bare(), bare(id="2", kind="gunshot", label="gunshot"))
    assert [event["kind"] for event in room.threats()] == ["gunshot"]


def test_a_test_alert_is_shown_apart_from_threats(room):
    room.take(SimulatedNode("a").alert("gunshot", room.now, test=True))
    overview = room.get("overview")
    assert (overview["to_check"], overview["unchecked"]) == (0, [])
    assert [event["test"] for event in overview["tests"]] == [True]


_NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
_COUNTS = st.sampled_from([0, 1, 2, 2**53 - 1])
_TIMES = st.sampled_from(["1969-12-31T12:00:00-12:00", "2026-06-01T00:00:00Z", "2106-02-07T06:28:15Z"])
_TEXT = st.text(min_size=1, max_size=3)


@given(
    st.lists(
        st.fixed_dictionaries(
            {"id": _TEXT, "label": _TEXT, "time": _TIMES, "duration_s": _NUMBERS, "seq": _COUNTS}
            | {"kind": st.sampled_from(["species", "gunshot"]), "phase": st.sampled_from(["start", "end"])}
        ),
        min_size=1,
        max_size=4,
    ),
    st.fixed_dictionaries({"interval_s": _NUMBERS, "sent_through": _COUNTS, "time": _TIMES}),
)
def test_no_valid_message_can_stop_the_station(alerts, status):
    """The broker would deliver it again after every restart."""
    with tempfile.TemporaryDirectory() as folder, closing(Room(Path(folder))) as room:
        status |= {"node": "ridge-07", "state": "listening", "clock": "synced", "stream": "s"}
        room.take(*(bare(stream="s", **each) for each in alerts))
        room.take(("forest/ridge-07/status", json.dumps(status).encode()))
        room.watch()
        assert "failed" not in room.get("records")["counts"]
        assert len(room.get("alerts")) == len({each["id"] for each in alerts})
        assert room.get("node", id="ridge-07")["events"]
        assert room.http.get("/api/incidents.csv").status_code == 200


def test_an_end_dated_1970_and_then_an_update_dated_today_stop_nothing(told):
    room, node = told.room, SimulatedNode("a")
    room.take(node.alert("gunshot", 1000, phase="end", duration_s=60))
    room.take(node.update(room.now), SimulatedNode("b").alert("chainsaw", room.now))
    assert titles(told())[:2] == ["Chainsaw at b", "Gunshot again at a"]
    assert room.get("records")["counts"] == {}


def test_whatever_nodes_send_and_clocks_do_the_next_nodes_threat_is_forwarded(told):
    room, rng = told.room, random.Random(11)
    today_ms = room.now
    for round_ in range(60):
        nodes = placed_nodes(room, **{f"{round_}-{n}": 10 * (round_ % 9) + n for n in range(2)})
        for _ in range(rng.randint(2, 8)):
            room.now = today_ms + rng.choice([0, 0, 9000, HOUR_MS, -400 * DAY_MS, 400 * DAY_MS])
            time_ms = rng.choice([0, 1000, room.now, room.now, room.now - 3 * DAY_MS, 2**32 * 1000 - 1])
            choices = {
                "incident": ["i", "i", "j"],
                "phase": ["start", "update", "end"],
                "clock": ["synced", "synced", "unsynced"],
                "duration_s": [None, 0, 2, -1, 1e9, 1e308],
                "count": [None, 0, 1, 2**53 - 1],
                "possible": [None, True],
                "resumed": [None, True],
                "onsets_ms": [None, (0,), (-5000, 5000)],
                "test": [None] * 9 + [True],
            }
            fields = {name: rng.choice(values) for name, values in choices.items()}
            label = rng.choice(["gunshot", "gunshot", "chainsaw", "Parus major"])
            for event in room.take(rng.choice(nodes).alert(label, time_ms, **fields)):
                if rng.random() < 0.3:
                    room.post("verdict", id=event.id, verdict=rng.choice(["real", "false"]))
        room.take(SimulatedNode(f"next-{round_}").alert("gunshot", room.now))
        assert f"Gunshot at next-{round_}" in titles(told())
    assert "failed" not in room.get("records")["counts"]
    assert all(
        room.http.get(f"/api/{view}").is_success for view in ("overview", "incidents.csv", "verdicts.zip")
    )


def test_a_fault_of_the_code_costs_one_message_and_is_counted(told, monkeypatch):
    note_heard = fleet.note_heard
    monkeypatch.setattr(fleet, "note_heard", lambda db, node, now: note_heard(db, {"b": "b"}[node], now))
    told.room.take(*(SimulatedNode(name).alert("gunshot", told.room.now) for name in "ab"))
    assert (titles(told()), told.room.get("records")["counts"]) == (["Gunshot at b"], {"failed": 1})
