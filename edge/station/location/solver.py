"""From the onsets that neighbouring nodes timed to what can be said of each gun.

An explanation is one pairing, or two that share no onset. Each is weighed by how well it fits and by how few
onsets it leaves as strays. A gun's circle covers 95% of all that weight, so a rival pairing, a mirror image
and a poor geometry each make it wider, or split it.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.audio.samples import Doubles
from edge.station.location.arrivals import SLOWNESS_S_PER_M, Nodes, Posterior
from edge.station.location.pairings import Onset, Pairing, find_pairings
from edge.station.location.plane import Plane, Position, apart_m
from edge.station.location.shapes import EARSHOT_M, Circle, Location

_WIDEST_POINT_M = 250
# Rival fits within this radius are one place to a ranger.
_ONE_PLACE_M = 75
_COVERED = 0.95
_MOST_HEARERS = 12
_MOST_PASSES = 3
_MOST_WEIGHED = 12
_MOST_CANDIDATES = 4
_NEGLIGIBLE = 1e-4
_SECOND_GUNS_PER_S = 0.03
_ECHO_S = 1.5
_WORST_CLOCK_MS = 500
_AGREEING_CHI_SQUARE = 9


@dataclass(frozen=True)
class Hearer:
    position: Position
    clock_error_ms: float
    onsets_s: tuple[float, ...]
    """Unix times, in order."""


@dataclass(frozen=True)
class Gun:
    location: Location
    onsets: frozenset[Onset]
    """Those that it explains. A node's index is its place among the hearers."""


def locate(hearers: Sequence[Hearer]) -> list[Gun]:
    """One area if nothing better can be said. The same hearers always give the same answer."""
    timed = [index for index, hearer in enumerate(hearers) if hearer.clock_error_ms <= _WORST_CLOCK_MS]
    timed = sorted(timed, key=lambda index: hearers[index].onsets_s[0])[:_MOST_HEARERS]
    guns = list(_Solver([hearers[index] for index in timed]).guns()) if len(timed) >= 3 else []
    if guns:
        used = [frozenset((timed[node], at) for node, at in gun.onsets) for gun in guns]
        return [
            Gun(gun.location, onsets | (_also_heard(gun.location, hearers) - frozenset().union(*used)))
            for gun, onsets in zip(guns, used, strict=True)
        ]
    first_ms = round(1000 * min(hearer.onsets_s[0] for hearer in hearers))
    area = Location.around([hearer.position for hearer in hearers], first_ms)
    if len(hearers) == len(timed) == 2:
        area = replace(area, line=_hyperbola(*hearers))
    return [Gun(area, frozenset((node, at) for node, each in enumerate(hearers) for at in each.onsets_s))]


def _also_heard(location: Location, hearers: Sequence[Hearer]) -> frozenset[Onset]:
    """What came when this gun or its echo was due, even if it was of no use in placing it."""
    return frozenset(
        (node, at)
        for node, hearer in enumerate(hearers)
        for at in hearer.onsets_s
        if abs(at - location.time_ms / 1000 - apart_m(hearer.position, location.centre) * SLOWNESS_S_PER_M)
        < _ECHO_S / 2 + 3 * hearer.clock_error_ms / 1000
    )


class _Solver:
    def __init__(self, hearers: Sequence[Hearer]) -> None:
        self._plane, self._origin_s = Plane(hearers[0].position), hearers[0].onsets_s[0]
        self._nodes = Nodes(
            np.array([self._plane.metres(hearer.position) for hearer in hearers]),
            np.array([hearer.clock_error_ms / 1000 for hearer in hearers]),
        )
        self._onsets_s = [[at - self._origin_s for at in hearer.onsets_s] for hearer in hearers]
        self._firsts = {(node, onsets_s[0]) for node, onsets_s in enumerate(self._onsets_s)}

    def guns(self) -> Iterator[Gun]:
        found: list[tuple[Pairing, Location]] = []
        left = {(node, at) for node, onsets_s in enumerate(self._onsets_s) for at in onsets_s}
        for _ in range(_MOST_PASSES):
            if not (explained := self._explain(left)):
                break
            found += explained
            left -= {onset for pairing, _ in explained for onset in pairing.onsets}
        pairings = [pairing for pairing, _ in found]
        direct = [each for each in found if not any(_is_echo(each[0], other) for other in pairings)]
        for pairing, location in direct:
            others = {onset for other in pairings if other is not pairing for onset in other.onsets}
            if self._is_checked(pairing, location, left, others):
                if location.shape == "point" and not self._is_confirmed(pairing, location, left):
                    location = self._widened(pairing, location)
                yield Gun(location, frozenset((node, at + self._origin_s) for node, at in pairing.onsets))

    def _is_confirmed(self, pairing: Pairing, location: Location, strays: set[Onset]) -> bool:
        """Whether it is ruled out that each node timed only the nearer of two guns.

        A rhythm at three nodes does that, and so does a fifth node. A fourth does if it agrees well, and no
        other disagrees.
        """
        hearers, rounds = pairing.hearers, Counter(node for node, _ in pairing.onsets)
        if len(hearers) > 4 or sum(count > 1 for count in rounds.values()) >= 3:
            return True
        return (
            len(hearers) == 4
            and all(node in hearers for node, _ in strays & self._firsts)
            and self._nodes.misfit(self._place(location), pairing.times_s) < _AGREEING_CHI_SQUARE
        )

    def _widened(self, pairing: Pairing, location: Location) -> Location:
        """Two guns would each be near their own hearers, so the circle takes in all of those."""
        (distances_m,) = self._nodes.distances_m(self._place(location)[None])
        radius_m = math.ceil(max(_WIDEST_POINT_M, *distances_m[sorted(pairing.hearers)]))
        fit = Circle(*location.centre, location.radius_m)
        return replace(location, shape="unconfirmed", radius_m=radius_m, candidates=(fit,))

    def _place(self, location: Location) -> Doubles:
        return np.array(self._plane.metres(location.centre))

    def _is_checked(
        self, pairing: Pairing, location: Location, strays: set[Onset], others: set[Onset]
    ) -> bool:
        """Almost any three onsets fit some place, and four of two guns' may. So with few hearers and no
        rhythm to go by, nothing else that was heard may hint at a second gun.
        """
        hearers = pairing.hearers
        if len(hearers) > 4 or len(pairing.onsets) == len(hearers) * pairing.rounds > len(hearers):
            return True
        if len(hearers) == 3:
            doubts = strays | {(node, at) for node, at in others if node in hearers}
            return len(doubts) <= 1 and all(node in hearers for node, _ in doubts)
        (distances_m,) = self._nodes.distances_m(self._place(location)[None])
        due_s = location.time_ms / 1000 - self._origin_s + distances_m * SLOWNESS_S_PER_M
        lags_s = [at - due_s[node] for node, at in strays & self._firsts if node not in hearers]
        near_s = [lag_s for lag_s in lags_s if abs(lag_s) < _ECHO_S]
        # One node may have timed only an echo, but an echo is never early.
        return len(near_s) <= 1 and all(lag_s > 0 for lag_s in near_s)

    def _explain(self, onsets: set[Onset]) -> list[tuple[Pairing, Location]]:
        onsets_s = [[at for at in row if (node, at) in onsets] for node, row in enumerate(self._onsets_s)]
        if sum(map(bool, onsets_s)) < 3 or not (
            pairings := find_pairings(self._nodes, onsets_s, self._firsts)
        ):
            return []
        shares = _explanations(pairings).sum(axis=1)
        pairings = [pairings[at] for at in np.argsort(-shares)[:_MOST_WEIGHED] if shares[at] > _NEGLIGIBLE]
        posteriors = [self._nodes.posterior(pairing.times_s, pairing.starts) for pairing in pairings]
        for pairing, posterior in zip(pairings, posteriors, strict=True):
            pairing.log_evidence = posterior.log_evidence
        weights = _explanations(pairings)
        explained = []
        for best in sorted({int(at) for at in np.unravel_index(weights.argmax(), weights.shape)}):
            if pairings[best].log_evidence + pairings[best].log_support > 0:
                shares = _rivals(pairings, weights, best)
                explained.append((pairings[best], self._location(pairings[best], posteriors, shares)))
        return explained

    def _location(self, pairing: Pairing, posteriors: Sequence[Posterior], shares: Doubles) -> Location:
        order = [at for at in np.argsort(-shares).tolist() if shares[at] > _NEGLIGIBLE]
        places = np.concatenate([posteriors[at].places for at in order])
        weights = np.concatenate([posteriors[at].weights * shares[at] for at in order])
        peaks: list[tuple[Doubles, float]] = []
        for peak, reach_m in (peak for at in order for peak in posteriors[at].peaks):
            if all(math.dist(peak, other) > min(reach_m + other_m, 2 * other_m) for other, other_m in peaks):
                peaks.append((peak, reach_m))
        nearest = np.argmin([np.hypot(*(places - peak).T) for peak, _ in peaks], axis=0)
        masses = np.bincount(nearest, weights)
        likely = [at for at in np.argsort(-masses) if masses[at] >= min(1 - _COVERED, masses.max())]
        centres = [_centre(places[nearest == at], weights[nearest == at]) for at in likely]
        candidates = tuple(
            self._circle(centre, places[nearest == at], weights[nearest == at])
            for at, centre in zip(likely[:_MOST_CANDIDATES], centres, strict=False)
        )
        whole = self._circle(centres[0], places, weights)
        is_point = whole.radius_m <= (_WIDEST_POINT_M if len(candidates) == 1 else _ONE_PLACE_M)
        fired_s = np.nanmedian(pairing.times_s - self._nodes.distances_m(centres[0][None]) * SLOWNESS_S_PER_M)
        return Location(
            "point" if is_point else "ambiguous",
            *whole.centre,
            whole.radius_m,
            round(1000 * (self._origin_s + fired_s)),
            len(pairing.hearers),
            pairing.rounds,
            () if is_point else candidates if len(candidates) > 1 else (whole,),
        )

    def _circle(self, centre: Doubles, places: Doubles, weights: Doubles) -> Circle:
        radius_m = _quantile(np.hypot(*(places - centre).T), weights, _COVERED)
        return Circle(*self._plane.position(*centre.tolist()), math.ceil(radius_m))


def _explanations(pairings: Sequence[Pairing]) -> Doubles:
    """The probability of each two pairings together, in both orders, and on the diagonal of each alone."""
    alone = np.array([pairing.log_evidence + pairing.log_support for pairing in pairings])
    onsets = list({onset for pairing in pairings for onset in pairing.onsets})
    uses = np.array([[onset in pairing.onsets for onset in onsets] for pairing in pairings], float)
    logs = np.where(uses @ uses.T, -np.inf, np.add.outer(alone, alone) + math.log(_SECOND_GUNS_PER_S))
    np.fill_diagonal(logs, alone)
    weights: Doubles = np.exp(logs - logs.max())
    return weights / float(np.triu(weights).sum())


def _rivals(pairings: Sequence[Pairing], weights: Doubles, best: int) -> Doubles:
    """Each explanation gives its weight to whichever of its pairings shares most onsets with the best."""
    shared = [len(pairing.onsets & pairings[best].onsets) for pairing in pairings]
    shares = np.zeros(len(pairings))
    for pair in zip(*np.triu_indices(len(pairings)), strict=True):
        shares[max(pair, key=lambda at: shared[at])] += weights[pair]
    return shares


def _is_echo(pairing: Pairing, other: Pairing) -> bool:
    """A cliff's echo fits a place behind the cliff, but follows the direct sound at every node."""
    lags_s = (pairing.times_s - other.times_s)[sorted(pairing.hearers & other.hearers)]
    return len(lags_s) >= max(len(pairing.hearers) - 1, 3) and bool(0 < lags_s.min() < _ECHO_S)


def _centre(places: Doubles, weights: Doubles) -> Doubles:
    return np.array([_quantile(axis, weights, 0.5) for axis in places.T])


def _quantile(values: Doubles, weights: Doubles, share: float) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), share * weights.sum())])


def _hyperbola(one: Hearer, other: Hearer) -> tuple[Position, ...]:
    """The places within earshot from which the first onsets would be as far apart as they were."""
    plane = Plane(one.position)
    half = complex(*plane.metres(other.position)) / 2
    vertex_m = (one.onsets_s[0] - other.onsets_s[0]) / SLOWNESS_S_PER_M / 2
    if len(one.onsets_s) != len(other.onsets_s) or abs(vertex_m) >= abs(half):
        return ()
    reach = math.acosh(max((EARSHOT_M + abs(vertex_m)) / abs(half), 1.1))
    steps = np.linspace(-reach, reach, 33)
    curve = vertex_m * np.cosh(steps) + 1j * math.sqrt(abs(half) ** 2 - vertex_m**2) * np.sinh(steps)
    return tuple(plane.position(at.real, at.imag) for at in (half + curve * half / abs(half)).tolist())
