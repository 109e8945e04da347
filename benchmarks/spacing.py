"""A simulation: what node spacing and clocks do to a shot's position. No audio is involved.

    python -m benchmarks.spacing

Nodes stand on a triangular grid, each up to a tenth of the spacing off it, and one round is fired among them.
The station's own solver gets the arrival times. The assumptions are the constants below.
"""

import statistics

import numpy as np

from edge.station.location.plane import Plane, apart_m
from edge.station.location.solver import Hearer, locate

SHOTS, PAIRS = 200, 50
CLOSEST_ROUNDS_S = 0.25
SPACINGS_M = (300, 500, 750, 1000)
CLOCKS_MS = {"GPS with PPS": 1, "NTP, wired or good 4G": 20, "NTP, poor mobile link": 100}
# How far a shot is heard: a median, and the spread of its logarithm between shots and between paths.
RANGE_M, SHOT_SPREAD, PATH_SPREAD = 700, 0.25, 0.25
TEMPERATURES_C = (5, 35)
WIND_M_S = 1.5
NODE_ERROR_M = 4
ONSET_ERROR_S = 0.003
# The share of onsets that are of a longer way round, and the most that they are late.
DETOURS, DETOUR_S = 0.05, 0.15

PLANE = Plane((17.0, -89.0))


def hearers_of_a_shot(spacing_m, clock_ms, rng):
    """The gun is at the plane's origin."""
    cells = np.mgrid[-8:9, -8:9].reshape(2, -1).T + rng.random(2)
    nodes = spacing_m * (cells @ [[1, 0], [0.5, 0.75**0.5]] + rng.uniform(-0.1, 0.1, cells.shape))
    ranges_m = RANGE_M * rng.lognormal(0, SHOT_SPREAD) * rng.lognormal(0, PATH_SPREAD, len(nodes))
    nodes = nodes[np.hypot(*nodes.T) < ranges_m]
    distances_m, count = np.hypot(*nodes.T), len(nodes)
    still_m_s = 331.3 * (1 + rng.uniform(*TEMPERATURES_C) / 273.15) ** 0.5
    times_s = distances_m / (still_m_s + nodes @ rng.normal(0, WIND_M_S, 2) / distances_m)
    times_s += rng.normal(0, np.hypot(ONSET_ERROR_S, clock_ms / 1000), count)
    times_s += (rng.random(count) < DETOURS) * rng.uniform(0, DETOUR_S, count)
    stated = nodes + rng.normal(0, NODE_ERROR_M, nodes.shape)
    return [
        Hearer(PLANE.position(*place), clock_ms, (1.8e9 + time_s,))
        for place, time_s in zip(stated.tolist(), times_s.tolist(), strict=True)
    ]


def wrong_points(count, hears_both):
    """Two guns fire one round at once, 300 to 900 m apart, inside a ring of nodes."""
    rng, wrong = np.random.default_rng(count), 0
    for _ in range(PAIRS):
        angles = 2 * np.pi * (np.arange(count) / count + rng.random())
        nodes = 450 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 80, (count, 2))
        guns = rng.uniform([(-350, -300), (150, -300)], [(-150, 300), (350, 300)])
        hearers = []
        for node in nodes:
            times_s = np.sort(np.hypot(*(guns - node).T) / 345 + rng.normal(0, ONSET_ERROR_S, 2))
            apart = hears_both and times_s[1] - times_s[0] > CLOSEST_ROUNDS_S
            hearers.append(Hearer(PLANE.position(*node), 1, tuple(1.8e9 + times_s[: 1 + apart])))
        wrong += any(
            min(apart_m(at.centre, PLANE.position(*gun)) for gun in guns) > max(at.radius_m, 50)
            for at in (gun.location for gun in locate(hearers))
            if at.is_position
        )
    return wrong


def print_two_guns():
    print(f"\nOf {PAIRS} pairs of guns, those with a position whose circle held neither, at 3 to 6 nodes:")
    for name, hears_both in (("Each node times both", True), ("Each times only the nearer", False)):
        print(f"{name}: {[wrong_points(count, hears_both) for count in (3, 4, 5, 6)]}", flush=True)


def print_spacings():
    print(
        "| Spacing | Clock | 3+ hearers | Unconfirmed | Points | Median error | Median radius | Inside it |"
    )
    print("| --- " * 8 + "|")
    for spacing_m in SPACINGS_M:
        for name, clock_ms in CLOCKS_MS.items():
            rng = np.random.default_rng(spacing_m)
            shots = [hearers_of_a_shot(spacing_m, clock_ms, rng) for _ in range(SHOTS)]
            heard = [hearers for hearers in shots if len(hearers) >= 3]
            located = [locate(hearers)[0].location for hearers in heard]
            points = [at for at in located if at.shape == "point"]
            unconfirmed = sum(at.shape == "unconfirmed" for at in located)
            errors_m = [apart_m(point.centre, PLANE.position(0, 0)) for point in points]
            radii_m = [point.radius_m for point in points]
            print(
                f"| {spacing_m:,} m | {name} | {len(heard) / SHOTS:.0%} | {unconfirmed / SHOTS:.0%}"
                f" | {len(points) / SHOTS:.0%} | {statistics.median(errors_m):.0f} m"
                f" | {statistics.median(radii_m):.0f} m | {np.less_equal(errors_m, radii_m).mean():.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    print_spacings()
    print_two_guns()
