import json

import pytest

from edge.station import fleet
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.intake import Retained
from edge.station.simulated import SimulatedNode
from tests.station.harness import km_north, titles

WILL = "forest/a/status", b'{"v": 1, "node": "a", "state": "lost"}'
REFUSAL = "the broker refuses forest/a/alert/gunshot (Not authorized); check its ACL"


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
        (0, {"state": "resting", "microphone": {"state": "missing"}}, "deaf"),
        (0, {"state": "resting", "microphone": {"state": "off"}}, "resting"),
        (0, {"problems": [REFUSAL]}, "refused"),
        (0, {"problems": [REFUSAL.replace("alert", "possible")]}, "listening"),
    ],
)
def test_a_node_is_shown_by_what_it_last_said_and_when(room, age_ms, facts, condition):
    room.now -= age_ms
    room.take(SimulatedNode("a", **facts).status(room.now))
    assert room.conditions() == {"a": condition}


def test_a_status_with_only_a_node_and_a_state_is_enough(room):
    room.take(("forest/a/status", b'{"node": "a", "state": "listening"}'))
    assert room.get("node", id="a")["node"]["condition"] == "listening"


def test_the_will_keeps_a_nodes_place_and_is_no_sign_of_life(room):
    room.take(SimulatedNode("a", **km_north(0)).status(room.now))
    room.now += MINUTE_MS
    room.take(WILL)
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


def test_a_node_whose_clock_is_days_slow_is_not_overdue_and_its_clock_is_shown(room):
    room.take(SimulatedNode("a").status(room.now - 3 * DAY_MS))
    node = room.get("node", id="a")["node"]
    assert (node["condition"], node["clock_offset_ms"]) == ("listening", -3 * DAY_MS)


@pytest.mark.parametrize("clock", ["synced", "unsynced"])
def test_a_replayed_status_is_not_fresh(room, clock):
    room.now -= DAY_MS
    status = SimulatedNode("a").status(room.now, clock=clock)
    room.take(status)
    room.now += DAY_MS
    room.take(Retained(*status), status, Retained(*SimulatedNode("new").status(room.now - DAY_MS)))
    assert room.conditions() == {"a": "overdue", "new": "overdue"}


def test_a_planned_node_is_shown_until_it_connects_or_leaves_the_plan_and_rings_nothing(told):
    def plan(*nodes):
        with told.room.database.writing() as db:
            fleet.plan(db, [(node, 1, 2) for node in nodes])

    plan("a", "b", "c")
    told.room.watch(DAY_MS)
    told.room.take(SimulatedNode("a", **km_north(0)).status(told.room.now))
    plan("a", "b")
    nodes = told.room.get("overview")["nodes"]
    assert [(node["condition"], node["latitude"]) for node in nodes] == [("listening", 52), ("planned", 1)]
    assert told() == []


def test_battery_and_noise_floor_are_kept_once_an_hour(room):
    node, room.now = SimulatedNode("a", microphone={"state": "ok", "noise_floor_db": -60}), HOUR_MS
    for percent in range(90, 82, -1):
        room.take(node.status(room.now, battery={"tier": "normal", "percent": percent}))
        room.now += 15 * MINUTE_MS
    with room.database.reading() as db:
        history = db.execute("SELECT battery_percent, noise_floor_db FROM node_history")
        assert list(map(tuple, history)) == [(87, -60), (83, -60)]


class TestSilence:
    @pytest.fixture
    def listen(self, told):
        """Let time pass with the link up, and return the notices' titles."""
        self.room = told.room

        def listen(time_ms):
            self.room.now += time_ms
            self.room.watch(time_ms)
            return titles(told())

        return listen

    def test_it_is_told_once_and_so_is_the_recovery(self, listen):
        node = SimulatedNode("a")
        self.room.take(node.status(self.room.now), WILL)
        assert listen(10 * MINUTE_MS) == []
        assert listen(HOUR_MS) == ["Node a has gone silent"]
        assert listen(DAY_MS) == []
        self.room.take(node.status(self.room.now))
        assert listen(0) == ["Node a is listening again"]
        assert listen(MINUTE_MS) == []

    def test_a_replugged_microphone_wakes_nobody_but_a_dead_one_does(self, listen):
        node = SimulatedNode("a")
        self.room.take(node.status(self.room.now, state="deaf"))
        assert listen(MINUTE_MS) == []
        self.room.take(node.status(self.room.now), node.status(self.room.now, state="deaf"))
        assert listen(4.5 * MINUTE_MS) == []
        assert listen(MINUTE_MS) == ["Node a is deaf: its microphone gives no sound"]

    @pytest.mark.parametrize("gap_ms", [DAY_MS, -DAY_MS], ids=["outages", "a clock that goes back"])
    def test_only_the_time_that_the_station_could_hear_counts_but_all_of_that_does(self, listen, gap_ms):
        self.room.take(SimulatedNode("a").status(self.room.now))
        notices = []
        for _ in range(11):
            self.room.now += gap_ms
            notices.append(listen(3 * MINUTE_MS))
        assert notices == [[]] * 10 + [["Node a has gone silent"]]

    def test_a_node_whose_alerts_the_broker_refuses_is_told(self, listen):
        self.room.take(SimulatedNode("a", problems=[REFUSAL]).status(self.room.now))
        assert listen(6 * MINUTE_MS) == ["Node a cannot alert: the broker's access list refuses its alerts"]

    def test_a_mast_that_fails_is_one_notice_and_so_is_its_return(self, listen):
        nodes, notices = [SimulatedNode(f"n{number}") for number in range(20)], []
        for node in nodes:
            self.room.take(node.status(self.room.now))
            listen(MINUTE_MS // 2)
        self.room.take(
            *((node.topics.status, WILL[1].replace(b'"a"', f'"{node.name}"'.encode())) for node in nodes)
        )
        for _ in range(40):
            notices += listen(MINUTE_MS)
        for node in nodes[1:]:
            self.room.take(node.status(self.room.now))
            notices += listen(3000)
        notices += listen(2 * MINUTE_MS)
        assert notices == ["20 nodes have gone silent", "19 nodes are listening again"]

    def test_a_node_that_sends_only_alerts_becomes_overdue_too(self, listen):
        node = SimulatedNode("a")
        self.room.take(node.alert("Parus major", self.room.now))
        assert (listen(HOUR_MS), self.room.conditions()) == (["Node a has gone silent"], {"a": "overdue"})
        self.room.take(node.alert("Parus major", self.room.now))
        assert listen(0) == ["Node a is listening again"]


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
        room.post("settings", node="a", detect={"chainsaw": {"threshold": 0.9}})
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
