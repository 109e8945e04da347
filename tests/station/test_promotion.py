import random

import pytest

from edge.mqtt.messages.status import Status
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.promotion import WAIT_MS
from tests.station.harness import placed_nodes, titles


def faint(node, time_ms, label="gunshot", **fields):
    return node.alert(label, time_ms, possible=True, confidence=0.6, **fields)


def line_of_nodes(room, count, apart_km):
    return placed_nodes(room, **{f"n{number}": number * apart_km for number in range(count)})


def test_a_lone_possible_threat_is_stored_and_rings_nothing(told):
    (a,) = placed_nodes(told.room, a=0)
    told.room.take(faint(a, told.room.now), a.end(told.room.now))
    assert told(HOUR_MS) == []
    overview = told.room.get("overview")
    assert (overview["to_check"], len(overview["possible"])) == (0, 1)


@pytest.mark.parametrize("label", ["gunshot", "chainsaw"])
@pytest.mark.parametrize(
    ("apart_km", "delay_ms", "notices"), [(1, 2900, 1), (1, 9000, 0), (10, 0, 0)], ids=["near", "late", "far"]
)
def test_a_neighbour_within_the_sounds_travel_time_promotes_it(told, label, apart_km, delay_ms, notices):
    room = told.room
    a, b = placed_nodes(room, a=0, b=apart_km)
    room.take(faint(a, room.now, label))
    assert told(delay_ms) == []
    room.take(faint(b, room.now, label))
    promoted = told(WAIT_MS) + told(HOUR_MS)
    assert [(each["type"], each["nodes"], each["promoted"]) for each in promoted] == (
        [("threat", ["a", "b"], "neighbour")] * notices
    )
    assert len(room.threats()) == notices


def test_a_third_hearer_that_reports_late_rings_nothing_more(told):
    room = told.room
    a, b, c = line_of_nodes(room, 3, 1)
    heard_ms = room.now
    room.take(faint(a, heard_ms), faint(b, heard_ms))
    assert len(told(MINUTE_MS)) == 1
    room.take(faint(c, heard_ms))
    assert told(MINUTE_MS) == []
    assert [len(event["incidents"]) for event in room.threats()] == [3]


@pytest.mark.parametrize("sure_first", [True, False])
def test_a_faint_hearer_joins_a_sure_shot_which_is_told_at_once_and_once(told, sure_first):
    room = told.room
    a, b = placed_nodes(room, a=0, b=1)
    messages = [b.alert("gunshot", room.now), faint(a, room.now - 1000)]
    for message in messages if sure_first else messages[::-1]:
        room.take(message)
    assert (titles(told()), told(HOUR_MS)) == (["Gunshot at b"], [])
    assert [len(event["incidents"]) for event in room.threats()] == [2]


@pytest.mark.parametrize("sure_first", [True, False])
def test_a_possible_incident_that_turns_sure_is_one_threat(told, sure_first):
    room = told.room
    (a,) = placed_nodes(room, a=0)
    messages = [
        a.alert("chainsaw", room.now, incident="i"),
        faint(a, room.now - 20_000, "chainsaw", incident="i"),
    ]
    for message in messages if sure_first else messages[::-1]:
        room.take(message)
    assert (titles(told()), told(HOUR_MS)) == (["Chainsaw at a"], [])
    assert (len(room.threats()), room.get("overview")["possible"]) == (1, [])


@pytest.mark.parametrize(
    ("after_ms", "count", "notices"), [(150_000, 40, 1), (30_000, 15, 0), (240_000, 2, 0)]
)
def test_a_saw_that_goes_on_is_promoted_but_two_blips_are_not(told, after_ms, count, notices):
    room = told.room
    (a,) = placed_nodes(room, a=0)
    room.take(faint(a, room.now, "chainsaw", count=1))
    told(after_ms)
    room.take(a.update(room.now, count=count))
    assert [each["promoted"] for each in told(WAIT_MS)] == ["persistence"] * notices


@pytest.mark.parametrize(("count", "apart_km"), [(8, 0.2), (40, 0.5)])
def test_thunder_that_rolls_across_the_fleet_promotes_nothing(told, count, apart_km):
    room, notices = told.room, []
    for node in line_of_nodes(room, count, apart_km):
        notices += told(round(apart_km / 0.34 * 1000))
        room.take(faint(node, room.now))
    assert notices + told(MINUTE_MS) == []
    assert len(room.get("overview", possible=100)["possible"]) == count


@pytest.mark.parametrize("label", ["gunshot", "chainsaw"])
def test_rain_promotes_nothing_and_hides_no_sure_threat(told, label):
    room, rng, notices = told.room, random.Random(0), []
    nodes = line_of_nodes(room, 12, 0.5)
    for step in range(120):
        node = rng.choice(nodes)
        room.take(node.update(room.now, count=step) if node.alerts else faint(node, room.now, label, count=1))
        notices += told(2500)
    assert notices == []
    for node in (nodes[0], nodes[-1]):
        room.take(node.update(room.now, possible=None, phase="start", confidence=0.95))
        assert [notice["nodes"][0] for notice in told(MINUTE_MS)] == [node.name]


def test_where_pairs_come_by_chance_every_day_it_takes_more_hearers(told):
    room = told.room
    nodes = line_of_nodes(room, 10, 0.5)
    # Three an hour from each node, none near another in time.
    room.take(*(faint(nodes[n % 10], room.now - DAY_MS + n * 2 * MINUTE_MS) for n in range(15 * 30)))
    with room.database.writing() as db:
        db.execute("UPDATE events SET review_ms = NULL")
    room.take(*(faint(node, room.now) for node in nodes[4:6]))
    assert told(20 * MINUTE_MS) == []
    room.take(*(faint(node, room.now) for node in nodes[4:8]))
    assert len(told(WAIT_MS) + told(WAIT_MS)) == 1


def test_rain_that_every_node_takes_for_one_long_saw_promotes_nothing(told):
    room, notices = told.room, []
    nodes = line_of_nodes(room, 6, 1)
    for quarter in range(3):
        for node in nodes:
            room.take(
                node.update(room.now, count=300 * quarter) if quarter else faint(node, room.now, "chainsaw")
            )
            notices += told(30_000)
        told(12 * MINUTE_MS)
    assert notices == []


@pytest.mark.parametrize(("hearers", "notices"), [(8, 0), (2, 1)], ids=["thunder", "a shot"])
def test_after_an_outage_the_first_two_nodes_to_return_do_not_decide_for_the_rest(told, hearers, notices):
    room, sent = told.room, []
    nodes, heard_ms = line_of_nodes(room, 8, 0.2), room.now
    room.take(*((node.topics.status, Status(node=node.name, state="lost").encode()) for node in nodes))
    told(20 * MINUTE_MS)
    for node in nodes[:-1]:
        room.take(*[faint(node, heard_ms)] * (node in nodes[:hearers]), node.status(room.now))
        sent += told(WAIT_MS)
    for _ in range(15):
        sent += told(WAIT_MS)
    assert len(sent) == notices


def test_a_saw_that_only_its_end_promotes_is_new_on_the_page(told):
    room = told.room
    (a,) = placed_nodes(room, a=0)
    room.take(faint(a, room.now, "chainsaw", count=1))
    told(8 * MINUTE_MS)
    looked = room.get("overview")["settled"]
    room.take(a.end(room.now - 5 * MINUTE_MS, count=30))
    assert len(told(WAIT_MS)) == room.get("overview", after=looked)["new_count"] == 1


def test_rain_promotes_nothing_at_a_station_whose_clock_is_slow(told):
    room, notices = told.room, []
    nodes = line_of_nodes(room, 12, 0.5)
    for node in nodes[::2]:
        room.take(faint(node, room.now + HOUR_MS))
        notices += told(WAIT_MS + 4000)
    room.take(*(faint(node, room.now + HOUR_MS) for node in nodes[1:4:2]))
    assert notices + told(WAIT_MS) + told(WAIT_MS) == []
