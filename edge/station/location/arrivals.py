"""How well a place explains one arrival time at each node.

An arrival is `fired + slowness * distance + error`. The moment of firing and the slowness of sound enter
linearly, so they are integrated out exactly, and only the place is left to search.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import logsumexp

from edge.audio.samples import Doubles

SLOWNESS_S_PER_M = 1 / 340
# Two of these span −5 to 40 °C.
SLOWNESS_SHARE = 0.022
_SLOWNESS_PRECISION = (SLOWNESS_SHARE * SLOWNESS_S_PER_M) ** -2

# The onset, the node's own position and its height; then wind and slope, which grow with the way.
_PATH_ERROR_S = 0.008
_PATH_ERROR_SHARE = 0.012
# On some days every path is worse, and any one node may have heard only a way round an obstacle.
_BAD_DAYS, _BAD_DAY_FACTOR = 0.1, 2.5
_DETOURS, _DETOUR_S = 0.04, 0.07

# A node times nine in ten near shots, and half as many at the shot's range. A few shots carry far.
_RANGES_M, _RANGE_SHARES = (500, 1600), (0.85, 0.15)
_MOST_HEARD = 0.9
_SEARCHED_M = 6000
_DRAWS = 1500
_SPREAD_M = 1000


@dataclass(frozen=True)
class Posterior:
    """Where the gun may be, as weighted places in metres."""

    places: Doubles
    weights: Doubles
    """They sum to 1."""
    log_evidence: float
    peaks: list[tuple[Doubles, float]]
    """Each local best fit, and the distance within which another is the same one."""


@dataclass(frozen=True)
class Nodes:
    places: Doubles
    """Shape (nodes, 2), in metres. Arrival times follow this order, and are NaN where a node has none."""
    clock_errors_s: Doubles

    def distances_m(self, places: Doubles) -> Doubles:
        """Shape (places, nodes)."""
        east, north = (places[:, axis, None] - self.places[:, axis] for axis in (0, 1))
        return np.sqrt(east**2 + north**2 + 1)

    def errors_s(self, distances_m: Doubles, factor: float = 1) -> Doubles:
        path = _PATH_ERROR_S**2 + (_PATH_ERROR_SHARE * SLOWNESS_S_PER_M * distances_m) ** 2
        return np.sqrt(self.clock_errors_s**2 + factor**2 * path)

    def misfit(self, place: Doubles, times_s: Doubles) -> float:
        """The chi-square of these times, on a usual day and with no detour."""
        heard, distances_m = ~np.isnan(times_s), self.distances_m(place[None])
        ways_m, weights = distances_m[:, heard], self.errors_s(distances_m)[:, heard] ** -2
        return float(_misfit(times_s[heard] - SLOWNESS_S_PER_M * ways_m, ways_m, weights)[0][0])

    def rough_log_evidence(self, places: Doubles, times_s: Doubles) -> Doubles:
        """For many pairings at once, each by one linear step from its own place."""
        distances_m, heard = self.distances_m(places), ~np.isnan(times_s)
        weights = heard / self.errors_s(distances_m, _BAD_DAY_FACTOR)
        late = np.nan_to_num(times_s - SLOWNESS_S_PER_M * distances_m) * weights
        bearings = (places[:, None] - self.places) / distances_m[..., None]
        columns = np.dstack([_SPREAD_M * bearings, SLOWNESS_SHARE * distances_m]) * SLOWNESS_S_PER_M
        design = np.dstack([columns, np.ones_like(distances_m)]) * weights[..., None]
        normal = design.transpose(0, 2, 1) @ design + np.diag([1, 1, 1, 0])
        pull = design.transpose(0, 2, 1) @ late[..., None]
        misfit = (late**2).sum(axis=1) - (pull * np.linalg.solve(normal, pull)).sum(axis=(1, 2))
        scale = np.log(np.where(heard, weights / np.sqrt(2 * np.pi), 1)).sum(axis=1)
        volume = np.log((2 * np.pi) ** 1.5 * _SPREAD_M**2) - np.linalg.slogdet(normal)[1] / 2
        log_evidence: Doubles = _log_prior(distances_m, heard) + scale + volume - misfit / 2
        return log_evidence

    def posterior(self, times_s: Doubles, starts: list[Doubles]) -> Posterior:
        """By importance sampling: around each best fit, and thinly everywhere, in case one was missed."""
        fits: list[tuple[Doubles, Doubles]] = []
        for start in starts:
            place, spread = self._fit(times_s, start)
            if all(np.linalg.norm(np.linalg.solve(known, place - other)) > 1 for other, known in fits):
                fits.append((place, spread))
        first = self.places[np.nanargmin(times_s)]
        proposals = [*((place, 1.5 * spread) for place, spread in fits), (first, _SPREAD_M / 2 * np.eye(2))]
        draws = _draws()
        places = np.concatenate([centre + draws @ spread.T for centre, spread in proposals])
        proposed = sum(_density(places, *proposal) for proposal in proposals) * _DRAWS
        log_weights = self._log_likelihood(places, times_s) - np.log(proposed)
        log_evidence = float(logsumexp(log_weights))
        peaks = [(place, 3 * float(np.linalg.norm(spread, 2))) for place, spread in fits]
        return Posterior(places, np.exp(log_weights - log_evidence), log_evidence, peaks)

    def _fit(self, times_s: Doubles, start: Doubles) -> tuple[Doubles, Doubles]:
        """The best place near `start`, and the Cholesky factor of its covariance."""
        heard = ~np.isnan(times_s)
        nodes = Nodes(self.places[heard], self.clock_errors_s[heard])
        (distances_m,) = nodes.distances_m(start[None])
        errors_s = nodes.errors_s(distances_m)
        fired_s = np.median(times_s[heard] - SLOWNESS_S_PER_M * distances_m)

        def misfits(guess: Doubles) -> Doubles:
            moved, slower, later = guess[:2], guess[2], guess[3]
            travel_s = nodes.distances_m((start + 10 * moved)[None])[0] * SLOWNESS_S_PER_M
            expected_s = fired_s + later / 30 + travel_s * (1 + SLOWNESS_SHARE * slower)
            return np.concatenate(
                [(times_s[heard] - expected_s) / errors_s, [slower], 10 * moved / _SPREAD_M]
            )

        fit = least_squares(misfits, np.zeros(4), loss="soft_l1", f_scale=2, ftol=1e-3, max_nfev=20)
        covariance = np.linalg.inv(fit.jac.T @ fit.jac)[:2, :2]
        return start + 10 * fit.x[:2], 10 * np.linalg.cholesky(covariance)

    def _log_likelihood(self, places: Doubles, times_s: Doubles) -> Doubles:
        heard, distances_m = ~np.isnan(times_s), self.distances_m(places)
        usual, bad = (self.errors_s(distances_m, factor)[:, heard] ** 2 for factor in (1, _BAD_DAY_FACTOR))
        cases = [(1 - _BAD_DAYS, usual), (_BAD_DAYS, bad)]
        cases += [(_DETOURS, usual + _DETOUR_S**2 * one) for one in np.eye(heard.sum())]
        ways_m, total = distances_m[:, heard], sum(share for share, _ in cases)
        late_s = times_s[heard] - SLOWNESS_S_PER_M * ways_m
        each = [
            np.log(share / total) + _integrated(late_s, ways_m, 1 / variances) for share, variances in cases
        ]
        log_likelihood: Doubles = _log_prior(distances_m, heard) + np.logaddexp.reduce(each)
        return log_likelihood


def _misfit(late_s: Doubles, distances_m: Doubles, weights: Doubles) -> tuple[Doubles, Doubles]:
    """The chi-square at the best moment of firing and slowness, and the precision that the latter gains."""
    total = weights.sum(axis=1)
    late_s, distances_m = (
        each - (np.einsum("pn,pn->p", each, weights) / total)[:, None] for each in (late_s, distances_m)
    )
    late, both, far = (
        np.einsum("pn,pn,pn->p", one, other, weights)
        for one, other in ((late_s, late_s), (late_s, distances_m), (distances_m, distances_m))
    )
    return late - both**2 / (far + _SLOWNESS_PRECISION), far


def _integrated(late_s: Doubles, distances_m: Doubles, weights: Doubles) -> Doubles:
    """The log-likelihood of Gaussian errors, over every moment of firing and every slowness."""
    (misfit, far), total = _misfit(late_s, distances_m, weights), weights.sum(axis=1)
    scale = (weights / (2 * np.pi)).prod(axis=1) * 2 * np.pi / total / (1 + far / _SLOWNESS_PRECISION)
    log_likelihood: Doubles = (np.log(scale) - misfit) / 2
    return log_likelihood


def _log_prior(distances_m: Doubles, heard: NDArray[np.bool_]) -> Doubles:
    """For each square metre: a gun is likelier near the nodes that timed it, and far from the others."""
    likelihood = np.zeros(len(distances_m))
    for range_m, share in zip(_RANGES_M, _RANGE_SHARES, strict=True):
        chance = _MOST_HEARD / (1 + (np.minimum(distances_m, 1e6) / range_m) ** 3)
        likelihood += share * np.where(heard, chance, 1 - chance).prod(axis=1) / (2 * range_m**2)
    log_prior: Doubles = np.log(likelihood) - np.maximum(distances_m.min(axis=1) - _SEARCHED_M, 0)
    return log_prior


def _draws() -> Doubles:
    """Evenly spread points of a two-dimensional Student's t with two degrees of freedom."""
    steps = np.arange(_DRAWS)
    share, turn = (steps + 0.5) / _DRAWS, steps * np.pi * (3 - np.sqrt(5))
    draws: Doubles = np.sqrt(2 * share / (1 - share))[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
    return draws


def _density(places: Doubles, centre: Doubles, spread: Doubles) -> Doubles:
    squared = (((places - centre) @ np.linalg.inv(spread).T) ** 2).sum(axis=1)
    density: Doubles = (1 + squared / 2) ** -2 / (2 * np.pi * np.linalg.det(spread))
    return density
