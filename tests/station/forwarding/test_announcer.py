"""Clocks, bursts, floods, trials, mutes and routing."""

import pytest
from pydantic import ValidationError

from edge.config.station import ForwardSettings
from edge.mqtt.messages import digest
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.forwarding import rules
from edge.station.simulated import SimulatedNode
from tests.station.harness import placed_nodes, titles


def start_rule(room, type_, hours, node=None, label=None):
    with room.database.writing() as db:
        return rules.start(db, type_, node, label, room.now + hours * HOUR_MS, "", "", room.now)


@pytest.mark.parametrize("node_error_ms", [-3 * DAY_MS, 0, 3 * DAY_MS])
@pytest.mark.parametrize("station_jump_ms", [-400 * DAY_MS, 400 * DAY_MS])
def test_a_threat_that_has_just_arrived_is_forwarded_whatever_the_clocks_say(
    told, node_error_ms, station_jump_ms
):
    room, node = told.room, SimulatedNode("a")
    room.take(node.status(room.now + node_error_ms))
    heard_ms, room.now = room.now + node_error_ms, room.now + station_jump_ms
    room.take(node.alert("gunshot", heard_ms))
    assert titles(told()) == ["Gunshot at a"]


def test_what_a_new_station_asks_for_wakes_nobody_unless_it_is_recent(told):
    room, node = told.room, SimulatedNode("a")
    node.alert("gunshot", room.now - 2 * DAY_MS), node.alert("chainsaw", room.now - HOUR_MS)
    room.take(node.status(room.now))
    room.answer_as(node)
    assert (titles(told()), len(room.threats())) == (["Chainsaw at a"], 2)


@pytest.mark.parametrize("age_ms", [0, 2 * HOUR_MS])
def test_a_digest_of_300_threats_is_one_summary_and_delays_no_other(told, age_ms):
    room, node = told.room, SimulatedNode("a")
    for number in range(300):
        node.alert("gunshot", room.now - age_ms - 1000 - number)
    room.take((node.topics.digest, digest.pack(node.alerts)), SimulatedNode("b").alert("gunshot", room.now))
    other, summary = told()
    assert (other["title"], summary["title"]) == ("Gunshot at b", "300 gunshot alerts from a")
    assert (summary["type"], summary["events"], summary["event"]) == ("threat", 300, 1)
    room.take(node.alert("gunshot", room.now))
    assert titles(told()) == ["Gunshot at a"]


def test_the_whole_fleets_backlog_is_one_summary_but_fresh_threats_are_not(told):
    room, nodes = told.room, [SimulatedNode(f"n{number}") for number in range(25)]
    room.take(*(node.alert("chainsaw", room.now - age_ms) for node in nodes for age_ms in (0, DAY_MS)))
    assert [(len(each["nodes"]), each.get("events")) for each in told()] == [(1, None)] * 25 + [(25, 25)]


class TestFlood:
    def fire(self, told, node, times, every_ms=3 * MINUTE_MS):
        notices = []
        for _ in range(times):
            told.room.take(node.alert("gunshot", told.room.now))
            notices += told(every_ms)
        return notices

    def test_it_is_folded_says_so_and_leaves_no_threat_untold(self, told):
        node = SimulatedNode("a")
        notices = self.fire(told, node, 40) + told(HOUR_MS)
        assert titles(notices) == ["Gunshot at a"] * 5 + ["Gunshot at a: far more alerts than usual"] * 5
        assert "6 in the last hour, against 0 on a usual day" in notices[5]["text"]
        assert sum(notice.get("events", 1) for notice in notices) == 40
        told(HOUR_MS)
        assert titles(self.fire(told, node, 1)) == ["Gunshot at a"]

    def test_another_kind_or_a_neighbour_gets_through_at_once(self, told):
        a, b = placed_nodes(told.room, a=0, b=1)
        self.fire(told, a, 7)
        told.room.take(a.alert("gunshot", told.room.now))
        assert told() == []
        told.room.take(b.alert("gunshot", told.room.now), a.alert("chainsaw", told.room.now))
        assert sorted(titles(told())) == ["Chainsaw at a", "Gunshot at a"]
        assert [notice["events"] for notice in told(HOUR_MS)] == [1]

    def test_a_node_that_is_always_busy_has_a_higher_limit(self, told):
        node = SimulatedNode("a")
        self.fire(told, node, 5 * 16, every_ms=90 * MINUTE_MS)
        assert titles(self.fire(told, node, 9)).count("Gunshot at a") == 8


class TestRules:
    def test_a_trial_records_threats_rings_only_for_tests_and_ends_by_itself(self, told):
        room, node = told.room, SimulatedNode("a")
        start_rule(room, "trial", 24)
        room.take(node.alert("gunshot", room.now), node.alert("gunshot", room.now, test=True))
        assert titles(told()) == ["TEST: alert from a"]
        assert [event["withheld"] for event in room.threats()] == ["trial"]
        (ended,) = told(DAY_MS)
        assert ended["title"] == "The silent trial of the fleet has ended" and ended["text"].endswith(": 1.")
        room.take(node.alert("gunshot", room.now))
        assert titles(told()) == ["Gunshot at a"]

    def test_a_mute_holds_only_its_node_and_kind_and_only_what_it_explains(self, told):
        room = told.room
        a, b = placed_nodes(room, a=0, b=1)
        start_rule(room, "mute", 1, "a", "chainsaw")
        room.take(a.alert("chainsaw", room.now, incident="crew"))
        assert told() == []
        room.take(
            a.alert("chainsaw", room.now - HOUR_MS),
            a.alert("gunshot", room.now),
            b.alert("chainsaw", room.now),
        )
        assert len(told()) == 3
        told(HOUR_MS)
        room.take(a.alert("chainsaw", room.now, incident="crew", phase="update"))
        assert titles(told()) == ["Chainsaw at a"]

    def test_a_shot_that_a_live_node_hears_too_is_told(self, told):
        a, b = placed_nodes(told.room, a=0, b=1)
        start_rule(told.room, "trial", 24, "a")
        told.room.take(a.alert("gunshot", told.room.now))
        told.room.take(b.alert("gunshot", told.room.now))
        assert [notice["nodes"] for notice in told()] == [["a", "b"]]

    def test_a_clock_that_is_set_back_does_not_prolong_a_mute(self, told):
        start_rule(told.room, "mute", 1)
        told(-DAY_MS)
        told.room.take(SimulatedNode("a").alert("gunshot", told.room.now))
        assert len(told()) == 1

    def test_a_chosen_species_has_notices_for_a_time(self, told):
        room, node = told.room, SimulatedNode("a")
        start_rule(room, "notify", 1, label="strix aluco")
        for expected in ([("sound", "Tawny Owl at a")], []):
            room.take(
                node.alert("Strix aluco", room.now, common_name="Tawny Owl"),
                node.alert("Parus major", room.now),
            )
            assert [(each["type"], each["title"]) for each in told(HOUR_MS)] == expected

    def test_none_can_be_endless(self, room):
        with pytest.raises(ValueError, match="14 days"):
            start_rule(room, "mute", 15 * 24)


def test_notices_are_routed_by_node_and_kind_and_no_threat_goes_unrouted(make_room, make_endpoint):
    hook = make_endpoint()
    routes = {
        "north": {"nodes": "north-*"},
        "armed": {"nodes": ["north-*", "river"], "kinds": "gunshot"},
        "birds": {"kinds": ["Strix aluco", "vehicle"]},
    }
    room = make_room(
        forward={"webhook": [{"url": f"{hook.url}/{name}", **route} for name, route in routes.items()]}
    )

    def receivers(node, label):
        hook.posts.clear()
        room.take(SimulatedNode(node).alert(label, room.now)) if label else room.watch(HOUR_MS)
        room.deliver()
        return [post.path[1:] for post in hook.posts if node in post.body["nodes"]]

    assert receivers("north-1", "gunshot") == ["north", "armed"]
    assert receivers("north-1", "chainsaw") == ["north"]
    assert receivers("river", "gunshot") == ["armed"]
    assert receivers("north-1", "Strix aluco") == receivers("river", "vehicle") == ["birds"]
    assert receivers("north-1", "Parus major") == []
    assert receivers("south", "chainsaw") == list(routes)
    assert receivers("north-1", None) == ["north"]


def test_a_misspelt_kind_is_an_error():
    with pytest.raises(ValidationError, match='did you mean "gunshot"'):
        ForwardSettings(apprise={"url": "json://localhost", "kinds": "gunshots"})
