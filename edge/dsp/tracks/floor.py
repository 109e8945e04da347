"""The running noise floor, by minimum statistics.

Whatever sounds without a pause for two seconds (cicadas, crickets, hum, rain) becomes floor, and
so never reaches the peak classifier.
"""

import numpy as np
from numba import njit

from edge.dsp.tracks.spectrum import BINS, POWER
from edge.dsp.tracks.track import Floats

_STEPS_KEPT = 4
_CELLS_PER_STEP = 4
_UNKNOWN = np.float32(1e30)
_DIGITAL_SILENCE = 1e-20
# Above a recording's bandwidth the floor is nearly zero, and codec debris would tower over it.
_DEEPEST_HOLE = np.float32(1e-3)


def empty_history() -> Floats:
    """The quietest level of each bin in each recent step."""
    return np.full((_STEPS_KEPT, BINS), _UNKNOWN, np.float32)


@njit(cache=True, fastmath=True)
def update_floor(spectra: Floats, frames: int, step: int, history: Floats, floor: Floats) -> None:
    """Take in the first `frames` frames of this step, and write each bin's power to `floor`."""
    cell = (spectra.shape[2] - 1) // _CELLS_PER_STEP
    newest = history[step % _STEPS_KEPT]
    for k in range(BINS):
        newest[k] = _UNKNOWN
    for first in range(1, frames + 2 - cell, cell):
        for k in range(1, BINS):
            power = spectra[POWER, k, first:]
            total = np.float32(0)
            for t in range(cell):
                total += power[t]
            if total > _DIGITAL_SILENCE:
                newest[k] = min(newest[k], total / cell)
    log_sum = 0.0
    for k in range(1, BINS):
        floor[k] = history[0, k]
        for row in range(1, _STEPS_KEPT):
            floor[k] = min(floor[k], history[row, k])
        if k <= BINS // 2:
            log_sum += np.log(floor[k])
    lowest = _DEEPEST_HOLE * np.exp(log_sum / (BINS // 2))
    for k in range(1, BINS):
        floor[k] = max(floor[k], lowest)
