import pytest

from edge.station.shots import distance_km
from edge.station.simulated import SimulatedNode
from tests.station.harness import km_north, placed_nodes


def groups(room):
    return sorted([incident["node"] for incident in event["incidents"]] for event in room.threats())


def test_one_shot_at_three_neighbours_is_one_event_with_the_first_hearer_first(room):
    a, b, c = placed_nodes(room, a=0, b=1, c=2)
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
    a, b = placed_nodes(room, a=0, b=apart_km)
    room.take(a.alert("gunshot", room.now - delay_ms), b.alert(label, room.now, **fields))
    assert groups(room) == [["a"], ["b"]]


def test_a_neighbour_that_hears_only_the_second_shot_joins_the_event(room):
    a, b = placed_nodes(room, a=0, b=1)
    room.take(a.alert("gunshot", room.now - 90_000, incident="i"), b.alert("gunshot", room.now - 1000))
    room.take(a.alert("gunshot", room.now - 2000, incident="i", phase="update"))
    assert groups(room) == [["a", "b"]]


def test_shots_are_grouped_when_a_nodes_place_arrives_after_them(room):
    (a,), b = placed_nodes(room, a=0), SimulatedNode("b", **km_north(1))
    room.take(a.alert("gunshot", room.now - 1000), b.alert("gunshot", room.now))
    old_links = [event["id"] for event in room.threats()]
    room.take(b.status(room.now))
    assert groups(room) == [["a", "b"]]
    assert [room.get("event", id=each)["event"] for each in old_links] == room.threats() * 2


def test_a_hearer_between_two_events_makes_one_of_them(room):
    a, b, c = placed_nodes(room, a=0, b=2, c=4)
    room.take(a.alert("gunshot", room.now), c.alert("gunshot", room.now))
    room.take(b.alert("gunshot", room.now))
    assert groups(room) == [["a", "c", "b"]]


def test_distance_is_right_across_the_date_line():
    assert distance_km((0, 179.995), (0, -179.995)) == pytest.approx(1.112, abs=0.001)
