"""Which source comes next: threats often, and what the network mistakes for them more often."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.kinds import THREATS
from edge.training.sounds.sources import DECOY, FAULT, TRANSIENT, Source

_SYNTHETIC_SHARE = 0.2
# Bounded, since a recording that is taken to be free of threats may hold a real one.
_MINING_BOOST = 12


class Sampler:
    """Draws indices into `sources`."""

    def __init__(self, sources: Sequence[Source], threat_share: float, decoy_share: float) -> None:
        self._weights = _within_labels(sources)
        labels = np.array([source.label for source in sources])
        self._is_background = labels == BACKGROUND
        counts = Counter(source.label for source in sources if source.label != BACKGROUND)
        fixed: dict[str, float] = {FAULT: decoy_share, DECOY: decoy_share}
        if TRANSIENT in counts:
            fixed[TRANSIENT] = 2 * decoy_share
        fixed |= {label: threat_share for label in THREATS if threat_share and label in counts}
        sizes = {label: count**0.5 for label, count in counts.items() if label not in fixed}
        rest = (1 - sum(fixed.values())) / (sum(sizes.values()) or 1)
        for label, share in (fixed | {label: size * rest for label, size in sizes.items()}).items():
            self._weights[labels == label] *= share
        self._is_threat = np.isin(labels, THREATS)
        self._mining = bool(threat_share)
        self._alarm = np.zeros(len(sources))
        self._accumulate()

    def event(self, rng: Generator) -> int:
        return int(self._events.searchsorted(rng.random() * self._events[-1], "right"))

    def background(self, rng: Generator) -> int:
        return int(self._backgrounds.searchsorted(rng.random() * self._backgrounds[-1], "right"))

    def report(self, indices: NDArray[np.intp], false_alarm: NDArray[np.float32]) -> None:
        """`false_alarm` is the confidence that each source drew for a threat that was not there."""
        if self._mining:
            self._alarm[indices] += 0.25 * (false_alarm - self._alarm[indices])
            self._accumulate()

    def _accumulate(self) -> None:
        weights = self._weights * (1 + _MINING_BOOST * np.minimum(self._alarm, 0.4) * ~self._is_threat)
        self._events = np.cumsum(weights * ~self._is_background)
        self._backgrounds = np.cumsum(weights * self._is_background)


def _within_labels(sources: Sequence[Source]) -> NDArray[np.float64]:
    """Weights that sum to 1 for each label. Cuts of one recording count for less than separate ones."""
    cuts = Counter((source.label, source.group) for source in sources)
    weights = np.array([cuts[source.label, source.group] ** -0.5 for source in sources])
    kinds = defaultdict(list)
    for index, source in enumerate(sources):
        kinds[source.label, source.synthetic].append(index)
    for (label, synthetic), indices in kinds.items():
        share = _SYNTHETIC_SHARE if synthetic else 1 - _SYNTHETIC_SHARE
        weights[indices] *= (share if (label, not synthetic) in kinds else 1) / weights[indices].sum()
    return weights
