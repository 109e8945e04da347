"""One score for each label over a whole recording: the best that the listener gave."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from edge.detectors.evidence import Evidence


class Scores:
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._logits = np.full(len(labels), -np.inf, np.float32)
        self._hmm_scores = self._logits.copy()

    def push(self, evidence: Iterable[Evidence]) -> None:
        for item in evidence:
            np.fmax(self._logits, item.logits, out=self._logits)
            if item.hmm_scores is not None:
                np.fmax(self._hmm_scores, item.hmm_scores, out=self._hmm_scores)

    @property
    def logits(self) -> dict[str, float | None]:
        return self._by_label(self._logits)

    @property
    def hmm_scores(self) -> dict[str, float | None]:
        return self._by_label(self._hmm_scores)

    def _by_label(self, values: NDArray[np.float32]) -> dict[str, float | None]:
        pairs = zip(self._labels, values.tolist(), strict=True)
        return {label: round(value, 4) if math.isfinite(value) else None for label, value in pairs}
