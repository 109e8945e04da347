"""The last of the conditioned audio, for clips."""

from collections import deque

import numpy as np

from edge.audio.samples import RATE_HZ, Samples


class History:
    def __init__(self, keep_s: float) -> None:
        self.keep_s = keep_s
        self._blocks: deque[tuple[Samples, int]] = deque()

    def push(self, samples: Samples, end: int) -> None:
        self._blocks.append((samples, end))
        while self._blocks[0][1] < end - self.keep_s * RATE_HZ:
            self._blocks.popleft()

    def between(self, start: int, end: int) -> Samples:
        """What is still held of that span, with any gap closed up."""
        parts = [
            samples[max(0, start - stop + len(samples)) : len(samples) + min(0, end - stop)]
            for samples, stop in self._blocks
            if stop > start and stop - len(samples) < end
        ]
        return np.concatenate(parts) if parts else np.empty(0, np.float32)
