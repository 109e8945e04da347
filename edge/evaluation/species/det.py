"""Detection error trade-off: the curve, its equal error rate, and a bootstrap interval.

Scores and truth are (recordings, species), and are pooled. A score of minus infinity is no opinion, and
one that is NaN is no trial.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import Doubles

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class ErrorRate:
    """An equal error rate with its 95% interval and its curve."""

    eer: float
    low: float
    high: float
    targets: int
    impostors: int
    false_accepts: Doubles
    misses: Doubles

    def __str__(self) -> str:
        return f"{self.eer:.1%} ({self.low:.1%} to {self.high:.1%})"


def equal_error_rate(scores: NDArray[Any], truth: Flags) -> float:
    """Where misses equal false accepts; NaN without trials of both kinds."""
    return _crossing(*_curve(scores, truth)(np.ones(len(scores))))


def error_rate(scores: NDArray[Any], truth: Flags, groups: NDArray[Any], resamples: int = 500) -> ErrorRate:
    """Resamples whole groups, since the trials of one recording or recordist are not independent."""
    curve, (names, group) = _curve(scores, truth), np.unique(groups, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.ones(len(names)) / len(names), resamples)
    rates = [rate for counts in draws if not np.isnan(rate := _crossing(*curve(counts[group])))]
    low, high = np.percentile(rates or [np.nan], [2.5, 97.5]).tolist()
    whole, tried = curve(np.ones(len(scores))), truth[~np.isnan(scores)]
    return ErrorRate(_crossing(*whole), low, high, int(tried.sum()), int((~tried).sum()), *whole)


def _curve(scores: NDArray[Any], truth: Flags) -> Callable[[NDArray[Any]], tuple[Doubles, Doubles]]:
    """From a weight for each recording to false accepts and misses. The trials are sorted only once."""
    rows, columns = np.nonzero(~np.isnan(scores))
    rank = np.unique(-scores[rows, columns], return_inverse=True)[1] + 1
    is_target = truth[rows, columns]

    def weighted(weights: NDArray[Any]) -> tuple[Doubles, Doubles]:
        true, false = (np.bincount(rank, weights[rows] * k, 1).cumsum() for k in (is_target, ~is_target))
        with np.errstate(invalid="ignore"):
            return false / false[-1], 1 - true / true[-1]

    return weighted


def _crossing(false_accepts: Doubles, misses: Doubles) -> float:
    gap = false_accepts - misses
    return float("nan") if np.isnan(gap[0]) else float(np.interp(0, gap, misses))
