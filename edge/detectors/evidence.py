"""What a listener says about a stretch of audio."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Evidence:
    """Times are sample indices at the pipeline's rate. Vectors follow the listener's labels."""

    start: int
    end: int
    onset: int
    """The best guess of when the sound began."""
    logits: NDArray[np.float32]
    """Calibrated log-odds; minus infinity means no opinion."""
    hmm_scores: NDArray[np.float32] | None = None
    """Cohort-normalised scores; not finite for a label that has none."""
    band_hz: tuple[float, float] | None = None


class Listener(Protocol):
    """Samples in, evidence out. Any chunking of the same audio gives the same evidence."""

    @property
    def labels(self) -> tuple[str, ...]: ...

    def push(self, samples: NDArray[np.float32]) -> list[Evidence]: ...

    def flush(self) -> list[Evidence]:
        """Judge what is left, and start again from sample 0."""
