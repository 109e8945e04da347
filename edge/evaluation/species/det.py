"""Detection error trade-off: the curve, its equal error rate, and a bootstrap interval."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Trials:
    """Scores, whether each is a target's, and the number of the source that it came from."""

    scores: NDArray[Any]
    is_target: Flags
    sources: NDArray[np.intp]

    @classmethod
    def of(cls, scores: NDArray[Any], truth: Flags, sources: NDArray[Any] | None = None) -> Self:
        """Pool matrices of (recordings, species). A score of -inf is a recording with no opinion."""
        numbers = np.arange(len(scores)) if sources is None else np.unique(sources, return_inverse=True)[1]
        return cls(scores.ravel(), truth.ravel(), np.repeat(numbers, scores.shape[1]))

    def against(self, impostors: NDArray[Any], sources: NDArray[Any] | None = None) -> "Trials":
        """The same target trials, against the scores of other recordings."""
        others = Trials.of(impostors, np.zeros(impostors.shape, bool), sources)
        return Trials(
            np.concatenate([self.scores[self.is_target], others.scores]),
            np.concatenate([self.is_target[self.is_target], others.is_target]),
            np.concatenate([self.sources[self.is_target], others.sources + self.sources.max() + 1]),
        )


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


class _Ranking:
    """Trials sorted once, so that each resample is only a cumulative sum."""

    def __init__(self, trials: Trials) -> None:
        order = np.argsort(-trials.scores)
        scores = trials.scores[order]
        self.is_target, self.sources = trials.is_target[order], trials.sources[order]
        self._cuts = np.append(scores[1:] != scores[:-1], True)  # no threshold parts equal scores

    def curve(self, weights: Doubles | float = 1.0) -> tuple[Doubles, Doubles]:
        hits = np.append(0, np.cumsum(weights * self.is_target)[self._cuts])
        false = np.append(0, np.cumsum(weights * ~self.is_target)[self._cuts])
        with np.errstate(invalid="ignore"):
            return false / false[-1], 1 - hits / hits[-1]


def _crossing(false_accepts: Doubles, misses: Doubles) -> float:
    gap = false_accepts - misses
    return float("nan") if np.isnan(gap[0]) else float(np.interp(0, gap, misses))


def equal_error_rate(trials: Trials) -> float:
    """Where misses equal false accepts; NaN without trials of both kinds."""
    return _crossing(*_Ranking(trials).curve())


def error_rate(trials: Trials, resamples: int = 500, seed: int = 0) -> ErrorRate:
    """Resample whole sources, since the trials of one recording or recordist are not independent."""
    ranking, rng = _Ranking(trials), np.random.default_rng(seed)
    count = int(trials.sources.max()) + 1
    rates = []
    for _ in range(resamples):
        draws = np.bincount(rng.integers(count, size=count), minlength=count).astype(float)
        rates.append(_crossing(*ranking.curve(draws[ranking.sources])))
    usable = [rate for rate in rates if not np.isnan(rate)] or [float("nan")]
    low, high = np.percentile(usable, [2.5, 97.5]).tolist()
    curve, targets = ranking.curve(), int(trials.is_target.sum())
    return ErrorRate(_crossing(*curve), low, high, targets, len(trials.scores) - targets, *curve)
