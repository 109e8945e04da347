"""The last seconds of audio, from which windows are cut."""

import numpy as np

from edge.audio.samples import Samples
from edge.detectors.species.salience import CELL


class Tape:
    """A ring that is filled a `CELL` at a time, whatever sizes the audio comes in."""

    def __init__(self, length: int) -> None:
        self._ring = np.zeros(-(-length // CELL) * CELL, np.float32)
        self.position = 0

    def record(self, samples: Samples) -> int:
        """Take samples up to the end of the present cell, and say how many."""
        at = self.position % len(self._ring)
        taken = min(len(samples), CELL - at % CELL)
        self._ring[at : at + taken] = samples[:taken]
        self.position += taken
        return taken

    def cut(self, start: int, end: int) -> Samples:
        """Valid until the next `record`."""
        assert self.position - start <= len(self._ring)
        at = start % len(self._ring)
        stop = at + end - start
        if stop <= len(self._ring):
            return self._ring[at:stop]
        return np.concatenate((self._ring[at:], self._ring[: stop - len(self._ring)]))
