import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.station.location.plane import Plane, apart_m
from edge.station.location.solver import Hearer, locate

PLANE = Plane((17.0, -89.0))
RING = [(-420, -310), (380, -350), (460, 300), (-350, 410), (20, -520), (40, 560)]
TRIANGLE = [RING[0], RING[1], RING[5]]
GUN, OTHER_GUN = (-180, 90), (230, -120)
NOW_S = 1.8e9


def arrivals(node, gun=GUN, fired_s=(0,), speed=345):
    return [at_s + math.dist(node, gun) / speed for at_s in fired_s]


def locations(times_by_node, clock_ms=1):
    hearers = [
        Hearer(PLANE.position(*node), clock_ms, tuple(NOW_S + at_s for at_s in sorted(times_s)))
        for node, times_s in times_by_node.items()
    ]
    return [gun.location for gun in locate(hearers)]


def error_m(place, gun=GUN):
    return apart_m(place.centre, PLANE.position(*gun))


@pytest.mark.parametrize("origin", [(0.0, 179.9999), (-45.0, 10.0), (70.0, -20.0)])
def test_the_plane_keeps_distances_anywhere(origin):
    position = Plane(origin).position(3000, -4000)
    assert Plane(origin).metres(position) == pytest.approx((3000, -4000), abs=0.05)
    assert apart_m(origin, position) == pytest.approx(5000, abs=0.05)


@pytest.mark.parametrize("speed", [329, 353])
@pytest.mark.parametrize("nodes", [RING[:4], RING])
def test_a_shot_among_its_hearers_is_a_point_on_cold_days_and_hot(nodes, speed):
    [location] = locations({node: arrivals(node, speed=speed) for node in nodes})
    assert (location.shape, location.hearers) == ("point", len(nodes))
    assert error_m(location) < min(10, location.radius_m)
    assert location.time_ms == pytest.approx(1000 * NOW_S, abs=70)


@pytest.mark.parametrize("clock_ms", [20, 100])
def test_the_radius_holds_the_gun_nineteen_times_in_twenty_and_is_not_padded(clock_ms):
    rng, shares = np.random.default_rng(clock_ms), []
    for gun in rng.uniform(-300, 300, (30, 2)):
        times = {node: arrivals(node, gun, [rng.normal(0, clock_ms / 1000)]) for node in RING[:5]}
        [location] = locations(times, clock_ms)
        shares.append(error_m(location, gun) / location.radius_m)
    assert np.mean(np.less_equal(shares, 1)) >= 0.9
    assert np.median(shares) > 0.25


def test_nodes_in_a_row_give_both_mirror_images():
    [location] = locations({(east, 0): arrivals((east, 0), (100, 250)) for east in (-400, -100, 200, 500)})
    north, south = sorted(location.candidates, key=lambda each: -each.latitude)
    assert location.shape == "ambiguous"
    assert max(error_m(north, (100, 250)), error_m(south, (100, -250))) < 20
    assert "2 places" in location.describe()


def test_a_shot_far_outside_a_small_array_is_no_point():
    [location] = locations(
        {node: arrivals(node, (1200, 300)) for node in [(0, 0), (150, 10), (20, 140), (160, 150)]}
    )
    assert location.shape == "ambiguous"
    assert location.radius_m > 250


@pytest.mark.parametrize("late_s", [0.08, 0.4, -1.0])
def test_a_node_that_timed_an_echo_or_a_knock_does_not_move_the_point(late_s):
    [location] = locations({node: arrivals(node, fired_s=[late_s * (node == RING[2])]) for node in RING})
    assert location.shape == "point"
    assert error_m(location) < 8


def test_a_cliff_s_echo_at_every_node_is_no_second_gun():
    [location] = locations({node: arrivals(node) + arrivals(node, (-180, 1200)) for node in RING[:4]})
    assert error_m(location) < 8


def test_a_missed_first_round_is_not_paired_with_the_others_first():
    fired_s = [0, 0.5, 1.1]
    [location] = locations({node: arrivals(node, fired_s=fired_s[node == RING[0] :]) for node in RING[:4]})
    assert (location.shape, location.hearers, location.rounds) == ("point", 4, 3)
    assert error_m(location) < 8


def test_two_guns_that_every_node_hears_are_two_points():
    found = locations({node: arrivals(node) + arrivals(node, OTHER_GUN) for node in RING})
    west, east = sorted(found, key=lambda each: each.longitude)
    assert (west.shape, east.shape) == ("point", "point")
    assert max(error_m(west), error_m(east, OTHER_GUN)) < 10


@pytest.mark.parametrize("count", [3, 4, 5, 6])
def test_two_guns_never_give_a_point_between_them(count):
    rng = np.random.default_rng(count)
    for _ in range(8):
        guns = [rng.uniform((-350, -300), (-150, 300)), rng.uniform((150, -300), (350, 300))]
        found = locations({node: arrivals(node, guns[0]) + arrivals(node, guns[1]) for node in RING[:count]})
        assert all(min(error_m(at, gun) for gun in guns) < 25 for at in found if at.shape == "point")


@pytest.mark.parametrize("nodes", [TRIANGLE, RING])
def test_two_guns_that_each_node_hears_only_the_nearer_of_give_no_point_between(nodes):
    rng = np.random.default_rng(5)
    for _ in range(15):
        guns = [rng.uniform((-350, -300), (-150, 300)), rng.uniform((150, -300), (350, 300))]
        for at in locations({node: min(arrivals(node, gun) for gun in guns) for node in nodes}):
            if at.is_position:
                assert min(error_m(at, gun) for gun in guns) < (50 if at.shape == "point" else at.radius_m)


def test_three_nodes_give_a_point_only_if_they_share_a_rhythm():
    [single] = locations({node: arrivals(node) for node in TRIANGLE})
    assert (single.shape, single.radius_m > 500) == ("unconfirmed", True)
    assert error_m(single) < single.candidates[0].radius_m < 50
    assert "cannot rule out two guns" in single.describe()
    [volley] = locations({node: arrivals(node, fired_s=[0, 0.7]) for node in TRIANGLE})
    assert (volley.shape, volley.radius_m < 50) == ("point", True)


def test_two_hearers_give_an_area_and_a_line_through_the_gun():
    [location] = locations({node: arrivals(node, speed=340) for node in RING[:2]})
    assert location.shape == "area"
    assert error_m(location) < location.radius_m
    assert min(apart_m(point, PLANE.position(*GUN)) for point in location.line) < 60


def test_clocks_that_nothing_keeps_in_step_give_an_area():
    assert [each.shape for each in locations({node: arrivals(node) for node in RING}, 1000)] == ["area"]


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([(0, 0), (0, 0), (1, 0), (500, 0), (1000, 0), (300, 700), (9000, 9000)]),
            st.sampled_from([0, 1, 500]),
            st.sets(st.sampled_from([0, 0.001, 0.3, 1, 2.9, 30]), min_size=1),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_any_onsets_give_a_finite_answer(heard):
    guns = locate(
        [Hearer(PLANE.position(*node), error, tuple(sorted(times))) for node, error, times in heard]
    )
    assert guns
    assert all(math.isfinite(gun.location.radius_m + gun.location.latitude) for gun in guns)
