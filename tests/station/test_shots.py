import pytest

from edge.station.shots import distance_km
from edge.station.simulated import SimulatedNode
from tests.station.harness import km_north


def fleet(room, **km):
    nodes = [SimulatedNode(name, **km_north(north)) for name, north in km.items()]
    room.take(*(node.status(room.now) for node in nodes))
    return nodes


def groups(room):
    return sorted([incident["node"] for incident in event["incidents"]] for event in room.threats())


def test_one_shot_at_three_neighbours_is_one_event_with_the_first_hearer_first(room):
    a, b, c = fleet(room, a=0, b=1, c=2)
    for node, delay_ms in [(c, 5800), (a, 0), (b, 2900)]:
        room.take(node.alert("gunshot", room.now - 60_000 + delay_ms))
    assert groups(room) == [["a", "b", "c"]]
    assert room.get("overview")["to_check"] == 1


@pytest.mark.parametrize(
    ("apart_km", "delay_ms", "label", "fields"),
    [
        pytest.param(10, 0, "gunshot", {}, id="not neighbours"),
        pytest.param(0.5, 6000, "gunshot", {}, id="later than sound would be"),
        pytest.param(0.5, 0, "gunshot", {"clock": "unsynced"}, id="a clock that is not set"),
        pytest.param(0.5, 0, "chainsaw", {}, id="another kind"),
    ],
)
def test_what_cannot_be_known_as_one_shot_stays_apart(room, apart_km, delay_ms, label, fields):
    a, b = fleet(room, a=0, b=apart_km)
    room.take(a.alert("gunshot", room.now - delay_ms), b.alert(label, room.now, **fields))
    assert groups(room) == [["a"], ["b"]]


def test_a_neighbour_that_hears_only_the_second_shot_joins_the_event(room):
    a, b = fleet(room, a=0, b=1)
    room.take(a.alert("gunshot", room.now - 90_000, incident="i"), b.alert("gunshot", room.now - 1000))
    room.take(a.alert("gunshot", room.now - 2000, incident="i", phase="update"))
    assert groups(room) == [["a", "b"]]


def test_shots_are_grouped_when_a_nodes_place_arrives_after_them(room):
    (a,), b = fleet(room, a=0), SimulatedNode("b", **km_north(1))
    room.take(a.alert("gunshot", room.now - 1000), b.alert("gunshot", room.now))
    old_links = [event["id"] for event in room.threats()]
    room.take(b.status(room.now))
    assert groups(room) == [["a", "b"]]
    assert [room.get("event", id=each)["event"] for each in old_links] == room.threats() * 2


def test_a_late_hearer_takes_the_verdict_but_two_verdicts_that_differ_are_both_kept(room):
    a, b, c = fleet(room, a=0, b=2, c=4)
    first, last = room.take(a.alert("gunshot", room.now), c.alert("gunshot", room.now))
    room.post("verdict", id=first.id, verdict="real")
    room.post("verdict", id=last.id, verdict="false")
    room.take(b.alert("gunshot", room.now))
    overview = room.get("overview")
    assert overview["to_check"] == 0
    assert sorted(event["verdict"] for event in overview["checked"]) == ["false", "real"]


def test_distance_is_right_across_the_date_line():
    assert distance_km((0, 179.995), (0, -179.995)) == pytest.approx(1.112, abs=0.001)
