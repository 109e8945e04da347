import json

import pytest

from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.simulated import SimulatedNode
from tests.station.harness import km_north

WILL = "forest/a/status", b'{"v": 1, "node": "a", "state": "lost"}'


@pytest.mark.parametrize(
    ("age_ms", "facts", "condition"),
    [
        (0, {}, "listening"),
        (0, {"state": "deaf", "battery": {"tier": "saving"}}, "deaf"),
        (0, {"battery": {"tier": "saving"}}, "low_battery"),
        (20 * MINUTE_MS, {}, "listening"),
        (40 * MINUTE_MS, {}, "overdue"),
        (DAY_MS, {"interval_s": 86_400}, "listening"),
        (DAY_MS, {"state": "asleep"}, "asleep"),
        (900 * DAY_MS, {"clock": "unsynced"}, "listening"),
    ],
)
def test_a_node_is_shown_by_what_it_last_said_and_when(room, age_ms, facts, condition):
    room.take(SimulatedNode("a", **facts).status(room.now - age_ms))
    assert room.conditions() == {"a": condition}


def test_a_status_with_only_a_node_and_a_state_is_enough(room):
    room.take(("forest/a/status", b'{"node": "a", "state": "listening"}'))
    assert room.get("node", id="a")["node"]["condition"] == "listening"


def test_the_will_keeps_a_nodes_place_and_is_no_sign_of_life(room):
    room.take(SimulatedNode("a", **km_north(0)).status(room.now - MINUTE_MS), WILL)
    node = room.get("node", id="a")["node"]
    assert (node["condition"], node["latitude"], node["heard_ms"]) == ("offline", 52, room.now - MINUTE_MS)


def test_a_retired_node_is_hidden_until_it_speaks_again(room):
    node = SimulatedNode("a")
    room.take(node.status(room.now - DAY_MS))
    room.post("retire", id="a")
    room.take(WILL)
    assert room.conditions() == {}
    room.take(node.status(room.now))
    assert room.conditions() == {"a": "listening"}


class TestSilence:
    @pytest.fixture
    def told(self, make_room, make_endpoint):
        hook = make_endpoint()
        self.room = make_room(forward={"webhook": hook.url})

        def told(after_ms, connected_ms=0):
            self.room.now += after_ms
            self.room.watch(connected_ms)
            self.room.deliver()
            return [hook.taken.pop(0)["title"] for _ in list(hook.taken)]

        return told

    def test_it_is_told_once_and_so_is_the_recovery(self, told):
        node = SimulatedNode("a")
        self.room.take(node.status(self.room.now), WILL)
        assert told(10 * MINUTE_MS) == []
        assert told(HOUR_MS) == ["Node a has gone silent"]
        assert told(DAY_MS) == []
        self.room.take(node.status(self.room.now))
        assert told(0) == ["Node a is listening again"]
        assert told(MINUTE_MS) == []

    def test_a_replugged_microphone_wakes_nobody_but_a_dead_one_does(self, told):
        node = SimulatedNode("a")
        self.room.take(node.status(self.room.now, state="deaf"))
        assert told(MINUTE_MS) == []
        self.room.take(node.status(self.room.now), node.status(self.room.now, state="deaf"))
        assert told(4.5 * MINUTE_MS) == []
        assert told(MINUTE_MS) == ["Node a is deaf: its microphone gives no sound"]

    def test_the_stations_own_absence_is_not_blamed_on_the_nodes(self, told):
        self.room.take(SimulatedNode("a").status(self.room.now - DAY_MS))
        connected_ms = self.room.now
        assert told(MINUTE_MS, connected_ms) == []
        assert told(HOUR_MS, connected_ms) == ["Node a has gone silent"]


class TestSettings:
    def test_they_wait_until_the_nodes_status_confirms_them(self, room):
        node = SimulatedNode("a")
        room.take(node.status(room.now))
        room.post("settings", node="a", detect={"chainsaw": {"threshold": 0.95}})
        assert room.get("node", id="a")["settings"]["state"] == "waiting"
        room.answer_as(node)
        shown = room.get("node", id="a")
        assert (shown["settings"]["state"], shown["status"]["thresholds"]["chainsaw"]) == ("confirmed", 0.95)

    def test_only_the_node_that_was_asked_can_answer(self, room):
        room.take(SimulatedNode("a").status(room.now))
        room.post("settings", node="a", detect={"chainsaw": None})
        (body,) = room.asked()
        room.take(*SimulatedNode("b").answer(body, room.now))
        assert room.get("node", id="a")["settings"]["state"] == "waiting"
        refusal = {"request": json.loads(body)["id"], "ok": False, "error": "not allowed"}
        room.take(("forest/a/reply", json.dumps(refusal).encode()))
        assert room.get("node", id="a")["settings"]["error"] == "not allowed"

    def test_changes_made_while_a_node_is_away_go_as_one_request(self, room):
        room.take(SimulatedNode("a").status(room.now))
        room.post("settings", node="a", detect={"chainsaw": {"threshold": 0.9, "hits": 2}, "gunshot": None})
        room.post("settings", node="a", detect={"chainsaw": {"threshold": 0.95}})
        (body,) = room.asked()
        assert json.loads(body)["detect"] == {"chainsaw": {"threshold": 0.95, "hits": 2}, "gunshot": None}

    def test_all_nodes_means_those_that_allow_it(self, room):
        room.take(SimulatedNode("a").status(room.now), SimulatedNode("b", allows=["clip"]).status(room.now))
        assert room.post("settings", all_nodes=True, detect={"gunshot": {"threshold": 0.9}}) == {"nodes": 1}

    @pytest.mark.parametrize(
        ("body", "status"),
        [
            ({"node": "a", "detect": {"chainsaw": {"threshold": 95}}}, 400),
            ({"node": "a", "detect": {"chainsaw": {"bundle": "elsewhere"}}}, 400),
            ({"detect": {"chainsaw": None}}, 400),
            ({"node": "+", "detect": {"chainsaw": None}}, 404),
        ],
    )
    def test_bad_ones_never_leave_the_station(self, room, body, status):
        room.take(SimulatedNode("a").status(room.now))
        assert room.http.post("/api/settings", json=body).status_code == status
        assert room.asked() == []
