"""A simulation: what node spacing and clocks do to a shot's position. No audio is involved.

    python -m benchmarks.spacing

Nodes stand on a triangular grid, each up to a tenth of the spacing off it, and one round is fired among them.
The station's own solver gets the arrival times. The assumptions are the constants below.
"""

import statistics

import numpy as np

from edge.station.location.plane import Plane, apart_m
from edge.station.location.solver import Hearer, locate

SHOTS = 200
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


def main():
    print("| Spacing | Clock | 3 or more hearers | Points | Median error | Median radius | Inside it |")
    print("| --- " * 7 + "|")
    for spacing_m in SPACINGS_M:
        for name, clock_ms in CLOCKS_MS.items():
            rng = np.random.default_rng(spacing_m)
            shots = [hearers_of_a_shot(spacing_m, clock_ms, rng) for _ in range(SHOTS)]
            heard = [hearers for hearers in shots if len(hearers) >= 3]
            points = [at for hearers in heard if (at := locate(hearers)[0].location).shape == "point"]
            errors_m = [apart_m(point.centre, PLANE.position(0, 0)) for point in points]
            radii_m = [point.radius_m for point in points]
            print(
                f"| {spacing_m:,} m | {name} | {len(heard) / SHOTS:.0%} | {len(points) / SHOTS:.0%}"
                f" | {statistics.median(errors_m):.0f} m | {statistics.median(radii_m):.0f} m"
                f" | {np.less_equal(errors_m, radii_m).mean():.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
