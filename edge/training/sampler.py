"""Which recording comes next in training."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike


class Sampler:
    """Draws indices of recordings. Each stratum gets its share, and one with no share is never drawn.

    Within a stratum, cuts of one group count for less than separate ones.
    """

    def __init__(
        self,
        strata: Sequence[Hashable],
        groups: Sequence[str],
        shares: Mapping[Hashable, float],
        weights: ArrayLike = 1.0,
    ) -> None:
        members = list(zip(strata, groups, strict=True))
        cuts = Counter(members)
        within = np.array([cuts[member] ** -0.5 for member in members]) * weights
        totals: Counter[Hashable] = Counter()
        for stratum, weight in zip(strata, within, strict=True):
            totals[stratum] += weight
        self._weights = within * [shares.get(stratum, 0) / totals[stratum] for stratum in strata]
        self.favour(1.0)

    def favour(self, factors: ArrayLike) -> None:
        """Multiply each recording's odds, in place of any earlier factors."""
        self._cumulative = np.cumsum(self._weights * factors)

    def draw(self, rng: Generator) -> int:
        return int(self._cumulative.searchsorted(rng.random() * self._cumulative[-1], "right"))
