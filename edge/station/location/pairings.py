"""Which onsets, at different nodes, may be the same rounds of one gun.

Three onsets fix a place, and that place picks an onset at each other node. The rounds of a volley keep their
rhythm wherever they are heard and whatever the clocks say, so a shared rhythm speaks for a pairing too.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.audio.samples import Doubles
from edge.station.location.arrivals import SLOWNESS_S_PER_M, SLOWNESS_SHARE, Nodes

Onset = tuple[int, float]
"""A node's index, and seconds."""

_ONSETS_TRIED = 6
_MOST_TRIPLES = 3000
_MOST_PAIRINGS = 250
_MOST_STARTS = 3
_SAME_START_M = 60
_GATE_S, _GATE_ERRORS = 0.08, 4

# How often an onset is no round: a node's first one seldom, a later one more often, as an echo.
_STRAY_FIRST_PER_S, _STRAY_LATER_PER_S = 0.025, 0.2
_ROUNDS_PER_S = 0.3
_RHYTHM_S = 0.012
_ROUND_MISSED = 0.2


@dataclass
class Pairing:
    times_s: Doubles
    """When the first round reached each node; NaN for a node that is left out."""
    onsets: frozenset[Onset]
    rounds: int
    log_support: float
    """How much likelier its onsets are as rounds than as strays, geometry aside."""
    log_evidence: float
    """Of the geometry."""
    starts: list[Doubles] = field(default_factory=list)

    @property
    def hearers(self) -> set[int]:
        return {node for node, _ in self.onsets}


def find_pairings(nodes: Nodes, onsets_s: Sequence[Sequence[float]], firsts: set[Onset]) -> list[Pairing]:
    """`onsets_s` holds each node's in order, and `firsts` those that no other came before."""
    table = np.full((len(onsets_s), _ONSETS_TRIED), np.nan)
    for row, times_s in zip(table, onsets_s, strict=True):
        row[: len(times_s)] = times_s[:_ONSETS_TRIED]
    triples, triple_times_s = _triples(nodes, table)
    if not len(triples):
        return []
    places = _crossings(nodes.places[triples], triple_times_s)
    triples, triple_times_s = np.tile(triples, (2, 1)), np.tile(triple_times_s, (2, 1))
    times = _extended(nodes, table, places, triples, triple_times_s)
    log_evidence = nodes.rough_log_evidence(places, times)
    ranks = log_evidence - math.log(_STRAY_LATER_PER_S) * (~np.isnan(times)).sum(axis=1)

    by_times: dict[bytes, Pairing] = {}
    by_onsets: dict[frozenset[Onset], Pairing] = {}
    for index in np.argsort(-ranks).tolist():
        key = np.nan_to_num(times[index], nan=-1).tobytes()
        if key not in by_times:
            if len(by_times) == _MOST_PAIRINGS:
                continue
            pairing = _with_rhythm(times[index], onsets_s, firsts, log_evidence[index])
            by_times[key] = by_onsets.setdefault(pairing.onsets, pairing)
        starts = by_times[key].starts
        if len(starts) < _MOST_STARTS and all(math.dist(places[index], at) > _SAME_START_M for at in starts):
            starts.append(places[index])
    return list(by_onsets.values())


def _triples(nodes: Nodes, table: Doubles) -> tuple[np.ndarray, Doubles]:
    """Onsets at three nodes, each two no further apart in time than sound and the clocks allow."""
    of_nodes = np.array(list(itertools.combinations(range(len(table)), 3)), int).reshape(-1, 3)
    most = int((~np.isnan(table)).sum(axis=1).max())
    of_onsets = np.array(list(itertools.product(range(most), repeat=3)), int).reshape(-1, 3)
    triples = of_nodes.repeat(len(of_onsets), axis=0)
    times_s = table[triples, np.tile(of_onsets, (len(of_nodes), 1))]
    limits_s = nodes.distances_m(nodes.places) * SLOWNESS_S_PER_M * (1 + 3 * SLOWNESS_SHARE)
    limits_s += _GATE_S + _GATE_ERRORS * np.hypot.outer(nodes.clock_errors_s, nodes.clock_errors_s)
    fit = abs(times_s - np.roll(times_s, 1, axis=1)) <= limits_s[triples, np.roll(triples, 1, axis=1)]
    kept = np.random.default_rng(0).permutation(np.flatnonzero(fit.all(axis=1)))[:_MOST_TRIPLES]
    return triples[kept], times_s[kept]


def _crossings(corners: Doubles, times_s: Doubles) -> Doubles:
    """Both places where each triple's hyperbolas cross, or come closest: all first ones, then all second.

    With r the distance to the first node, the other two give two planes in (x, y, r). They meet in a line,
    which cuts the cone x² + y² = r² twice. Nodes in a row give two mirror images.
    """
    away, further_m = corners[:, 1:] - corners[:, :1], (times_s[:, 1:] - times_s[:, :1]) / SLOWNESS_S_PER_M
    planes = np.dstack([away, further_m])
    sides = ((away**2).sum(axis=2) - further_m**2) / 2
    point = (np.linalg.pinv(planes, 1e-6) @ sides[..., None])[..., 0]
    along = np.cross(planes[:, 0], planes[:, 1])
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-9
    a, b, c = ((one * other) @ [1, 1, -1] for one, other in ((along, along), (along, point), (point, point)))
    root, a = np.sqrt(np.maximum(b**2 - a * c, 0)), np.where(abs(a) < 1e-6, 1e-6, a)
    steps = [np.clip((sign * root - b) / a, -5000, 5000) for sign in (1, -1)]
    return np.concatenate([corners[:, 0] + (point + step[:, None] * along)[:, :2] for step in steps])


def _extended(
    nodes: Nodes, table: Doubles, places: Doubles, triples: np.ndarray, triple_times_s: Doubles
) -> Doubles:
    """For each place, the onset at each node that is nearest to when the round is due, if any is near."""
    rows, travel_s = np.arange(len(places))[:, None], nodes.distances_m(places) * SLOWNESS_S_PER_M
    due_s = travel_s + (triple_times_s - travel_s[rows, triples]).mean(axis=1, keepdims=True)
    misses_s = np.nan_to_num(abs(table - due_s[..., None]), nan=np.inf)
    clocks_s = np.hypot(nodes.clock_errors_s, nodes.clock_errors_s[triples].mean(axis=1, keepdims=True))
    beyond_s = abs(due_s - triple_times_s.mean(axis=1, keepdims=True))
    gates_s = _GATE_S + _GATE_ERRORS * np.hypot(clocks_s, SLOWNESS_SHARE * beyond_s)
    nearest_s = table[np.arange(len(table)), misses_s.argmin(axis=2)]
    times_s = np.where(misses_s.min(axis=2) <= gates_s, nearest_s, np.nan)
    times_s[rows, triples] = triple_times_s
    return times_s


def _with_rhythm(
    times_s: Doubles, onsets_s: Sequence[Sequence[float]], firsts: set[Onset], log_evidence: float
) -> Pairing:
    """From one round to its volley: a lag that most of the hearers share is another round."""
    paired = {node: time_s for node, time_s in enumerate(times_s.tolist()) if not math.isnan(time_s)}
    lags = sorted(
        (at - paired[node], node, at) for node in paired for at in onsets_s[node] if at != paired[node]
    )
    onsets, round_lags_s, log_support = set(paired.items()), [0.0], 0.0
    index, most = 0, len(paired) // 2 + 1
    while index + most <= len(lags):
        limit_s = lags[index][0] + 2 * _RHYTHM_S
        if lags[index + most - 1][0] > limit_s:
            index += 1
            continue
        shared = [lag for lag in lags[index : index + len(paired)] if lag[0] <= limit_s]
        onsets |= {(node, at) for _, node, at in shared}
        round_lags_s.append(statistics.median(lag_s for lag_s, *_ in shared))
        log_support += math.log(_ROUNDS_PER_S) - (len(shared) - 1) * math.log(2 * _RHYTHM_S)
        log_support += (len(paired) - len(shared)) * math.log(_ROUND_MISSED)
        index += len(shared)
    log_support -= sum(
        math.log(_STRAY_FIRST_PER_S if each in firsts else _STRAY_LATER_PER_S) for each in onsets
    )
    return Pairing(
        times_s + min(round_lags_s), frozenset(onsets), len(round_lags_s), log_support, log_evidence
    )
