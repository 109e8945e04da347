"""Clocks, bursts, floods, trials, mutes and routing."""

import random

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

    @pytest.mark.parametrize("comes_with", ["its start", "its end"])
    def test_a_shot_that_scores_above_the_flood_is_told_at_once(self, told, comes_with):
        room, node = told.room, SimulatedNode("a")
        self.fire(told, node, 8)
        room.take(node.alert("gunshot", room.now, confidence=0.97 if comes_with == "its start" else 0.9))
        room.take(node.end(room.now, confidence=0.97))
        assert [(each["title"], each["confidence"]) for each in told()] == [("Gunshot at a", 0.97)]
        assert [notice["events"] for notice in told(HOUR_MS)] == [2]

    def test_a_lone_shot_after_the_flood_has_stopped_is_told_at_once(self, told):
        node = SimulatedNode("a")
        self.fire(told, node, 8)
        told(8 * MINUTE_MS)
        assert titles(self.fire(told, node, 1)) == ["Gunshot at a"]

    def test_a_night_of_random_scores_and_gaps_is_still_folded(self, told):
        room, node, rng, notices = told.room, SimulatedNode("a"), random.Random(0), []
        for _ in range(120):
            room.take(node.alert("gunshot", room.now, confidence=rng.uniform(0.9, 0.99)))
            notices += told(2 * MINUTE_MS + round(rng.expovariate(1 / MINUTE_MS)))
        notices += told(HOUR_MS)
        assert len(notices) <= 25 and sum(notice.get("events", 1) for notice in notices) == 120

    def test_a_backlog_that_comes_in_many_batches_is_folded_too(self, told):
        room, node = told.room, SimulatedNode("a")
        for batch in range(20):
            room.take(*(node.alert("gunshot", room.now - DAY_MS + 8 * batch + n) for n in range(8)))
        notices = told() + told(HOUR_MS)
        assert (len(notices), sum(notice["events"] for notice in notices)) == (7, 160)

    def test_a_neighbour_that_the_same_rain_keeps_faintly_busy_is_not_a_calm_one(self, told):
        room, notices = told.room, []
        a, *neighbours = placed_nodes(room, a=0, **{f"n{number}": 0.1 for number in range(6)})
        for step in range(30):
            # Each time, another one's drop falls with the flooding node's.
            drops = [
                node.alert("gunshot", room.now - (step + number) % 6 * 20_000, possible=True, confidence=0.6)
                for number, node in enumerate(neighbours)
            ]
            room.take(*drops, a.alert("gunshot", room.now))
            notices += told(3 * MINUTE_MS)
        assert len(notices) == 5 + 3

    def test_a_node_that_is_always_busy_has_a_higher_limit(self, told):
        node = SimulatedNode("a")
        self.fire(told, node, 5 * 16, every_ms=90 * MINUTE_MS)
        assert titles(self.fire(told, node, 9)).count("Gunshot at a") == 8


class TestAnIncidentThatNeverEnds:
    """A branch knocks every minute, so the node's one incident stays open."""

    def knock(self, told, node, minutes):
        told.room.take(node.alert("gunshot", told.room.now))
        notices = told(MINUTE_MS)
        for _ in range(minutes):
            told.room.take(node.update(told.room.now))
            notices += told(MINUTE_MS)
        return notices

    def test_it_is_told_again_every_half_hour(self, told):
        assert titles(self.knock(told, SimulatedNode("a"), 70)) == [
            "Gunshot at a",
            *["Gunshot again at a"] * 2,
        ]

    def test_a_surer_shot_is_a_threat_of_its_own_at_its_own_time(self, told):
        room, node = told.room, SimulatedNode("a")
        self.knock(told, node, 10)
        room.take(node.update(room.now - 50_000, confidence=0.98, onsets_ms=(0, 49_000)))
        assert [(each["title"], each["confidence"]) for each in told()] == [("Gunshot again at a", 0.98)]
        assert room.threats()[0]["began_ms"] == room.now - 1000

    def test_it_does_not_swallow_its_neighbours_shot(self, told):
        room = told.room
        a, b, c = placed_nodes(room, a=0, b=1, c=2)
        self.knock(told, a, 10)
        for message in (a.update(room.now), b.alert("gunshot", room.now), c.alert("gunshot", room.now)):
            room.take(message)
        assert [notice["nodes"] for notice in told()] == [["a", "b"]]


class TestRules:
    @pytest.mark.parametrize(("clock_error_ms", "notices"), [(0, 0), (-5 * MINUTE_MS, 1)])
    def test_a_muted_saw_that_arrives_after_the_mute_rings_only_if_its_time_is_in_doubt(
        self, told, clock_error_ms, notices
    ):
        room, node = told.room, SimulatedNode("a")
        room.take(node.status(room.now + clock_error_ms))
        start_rule(room, "mute", 8, label="chainsaw")
        told(10 * HOUR_MS)
        room.take(node.alert("chainsaw", room.now - 5 * HOUR_MS))
        assert len(told()) == notices
        room.take(node.alert("chainsaw", room.now - HOUR_MS))
        assert len(told()) == 1

    def test_the_end_of_one_silence_does_not_claim_that_phones_ring_during_another(self, told):
        start_rule(told.room, "trial", 24)
        start_rule(told.room, "mute", 1, "a")
        assert told(HOUR_MS)[0]["text"].startswith("Another trial or mute is still on.")
        assert told(DAY_MS)[0]["text"].startswith("Threats are forwarded again.")

    @pytest.mark.parametrize(("typed", "label"), [("tawny owl", "Strix aluco"), ("Dog bark", "dog_bark")])
    def test_a_sound_can_be_named_as_the_page_shows_it(self, told, typed, label):
        room, node = told.room, SimulatedNode("a")
        start_rule(room, "notify", 1, label=typed)
        room.take(node.alert(label, room.now, common_name="Tawny Owl" if " " in label else None))
        assert len(told()) == 1

    @pytest.mark.parametrize(
        ("typed", "words"), [("Strix alucco", 'mean "Strix aluco"'), ("axe", 'No node listens for "axe"')]
    )
    def test_a_name_that_could_never_ring_is_refused(self, room, typed, words):
        node = SimulatedNode("a")
        room.take(node.status(room.now), node.alert("Strix aluco", room.now, common_name="Tawny Owl"))
        answer = room.http.post("/api/rule", json={"type": "notify", "label": typed, "hours": 1})
        assert answer.status_code == 400 and words in answer.json()["error"]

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


def test_a_shot_reaches_the_patrol_of_a_node_that_heard_it_second(make_room, make_endpoint):
    hook = make_endpoint()
    routes = {"north": "north", "river": "river", "warden": "*"}
    room = make_room(
        forward={"webhook": [{"url": f"{hook.url}/{to}", "nodes": of} for to, of in routes.items()]}
    )
    north, river = placed_nodes(room, north=0, river=1)
    for message in (north.alert("gunshot", room.now), river.alert("gunshot", room.now), river.end(room.now)):
        room.take(message)
        room.wait(MINUTE_MS)
        room.deliver()
    assert [(post.path[1:], post.body["nodes"]) for post in hook.posts] == [
        ("north", ["north"]),
        ("warden", ["north"]),
        ("river", ["north", "river"]),
    ]


def test_a_route_to_a_node_that_the_fleet_lacks_is_named_on_the_page(make_room, make_endpoint):
    room = make_room(forward={"webhook": {"url": make_endpoint().url, "nodes": ["north-*", "rivr"]}})
    assert room.get("overview")["faults"] == []
    placed_nodes(room, **{"north-1": 0, "river": 1})
    (fault,) = room.get("overview")["faults"]
    assert fault.startswith('webhook 1 is for the node "rivr"')


def test_a_misspelt_kind_is_an_error():
    with pytest.raises(ValidationError, match='did you mean "gunshot"'):
        ForwardSettings(apprise={"url": "json://localhost", "kinds": "gunshots"})
