import csv
import io
import math
from contextlib import closing

import pytest

from edge.station.location import store
from edge.station.location.locator import solve_pending
from edge.station.simulated import SimulatedNode
from tests.station.harness import Room
from tests.station.location.test_solver import GUN, OTHER_GUN, PLANE, RING, error_m


@pytest.fixture
def room(tmp_path):
    with closing(Room(tmp_path)) as room:
        yield room


def nodes_at(places, name="n"):
    return {
        place: SimulatedNode(
            f"{name}{index}", **dict(zip(("latitude", "longitude"), PLANE.position(*place), strict=True))
        )
        for index, place in enumerate(places)
    }


def place(room, nodes):
    room.take(*(node.status(room.now) for node in nodes.values()))


def fire(room, nodes, *guns, ago_s=60, **fields):
    for at, node in nodes.items():
        travel_ms = sorted(math.dist(at, gun) / 0.345 for gun in guns)
        onsets_ms = [each - int(travel_ms[0]) for each in travel_ms]
        time_ms = room.now - 1000 * ago_s + int(travel_ms[0])
        room.take(node.alert("gunshot", time_ms, **{"onsets_ms": onsets_ms, "clock_error_ms": 1} | fields))


def solve(room):
    """The locations of each event that was written."""
    events = set()
    while solve_pending(room.database, 3, lambda _, written: events.update(written)):
        pass
    with room.database.reading() as db:
        return [store.of_event(db, event) for event in sorted(events)]


def test_each_new_hearer_improves_the_one_location_and_a_possible_one_counts(room):
    nodes, shapes = nodes_at([RING[0], RING[1], RING[5], RING[2]]), []
    place(room, nodes)
    for index, (at, node) in enumerate(nodes.items()):
        fire(room, {at: node}, GUN, possible=index > 1 or None)
        [[location]] = solve(room)
        shapes.append((location.shape, location.hearers))
    assert shapes == [("area", 1), ("area", 2), ("unconfirmed", 3), ("point", 4)]
    assert error_m(location) < 5
    with room.database.reading() as db:
        assert db.execute("SELECT count(*) FROM locations").fetchone()[0] == 1
    rows = list(csv.DictReader(io.StringIO(room.http.get("/api/incidents.csv").text)))
    assert [float(row["source_error_m"]) for row in rows] == [location.radius_m] * 4


def test_onsets_that_overtake_their_nodes_positions_are_solved_when_those_come(room):
    nodes = nodes_at(RING[:4])
    fire(room, nodes, GUN)
    assert solve(room) == []
    place(room, nodes)
    assert [[each.shape for each in event] for event in solve(room)] == [["point"]]


def test_two_guns_give_two_places_and_two_volleys_of_one_gun_give_one(room):
    nodes = nodes_at(RING)
    place(room, nodes)
    fire(room, nodes, GUN, OTHER_GUN)
    for at, node in nodes.items():
        fire(room, {at: node}, GUN, ago_s=30, incident=node.alerts[-1].incident, phase="update")
    [found] = solve(room)
    west, east = sorted(found, key=lambda each: each.longitude)
    assert max(error_m(west), error_m(east, OTHER_GUN)) < 10


def test_a_shot_in_another_valley_at_the_same_moment_is_solved_apart(room):
    near, far = nodes_at(RING[:4]), nodes_at([(east + 8000, north) for east, north in RING[:4]], "far")
    place(room, near | far)
    fire(room, near, GUN)
    fire(room, far, (8000, 0))
    [[one], [other]] = solve(room)
    assert max(error_m(one), error_m(other, (8000, 0))) < 10


@pytest.mark.parametrize("fields", [{"onsets_ms": None}, {"clock_error_ms": None}, {"clock": "unsynced"}])
def test_times_that_cannot_be_trusted_give_only_an_area(room, fields):
    nodes = nodes_at(RING[:4])
    place(room, nodes)
    fire(room, nodes, GUN, **fields)
    solve(room)
    with room.database.reading() as db:
        [area] = store.of_event(db, 1)
        assert not store.points_by_incident(db)
    assert area.shape == "area"
    assert error_m(area) < area.radius_m
