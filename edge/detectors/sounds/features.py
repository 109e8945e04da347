"""What the forest-sound network sees. Nothing here depends on the microphone's gain.

Short frames show a shot's onset and tail. Long frames resolve a distant saw's harmonics.
"""

import numba
import numpy as np

from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.dsp.logmel import MelPower, MelSettings, decibels
from edge.dsp.spectrogram import Power, Spectrogram

# Below 8 kHz, because many recorders have nothing above it.
MEL = MelSettings(frame=1024, hop=500, bands=64, low_hz=40, high_hz=7600)
FINE_FRAME = 3072
FINE_BINS = 256
FINE_HZ = np.arange(FINE_BINS) * RATE_HZ / FINE_FRAME

# These count mel frames, of which a second has 48.
FINE_EVERY = 4
STEP_FRAMES = 24
WINDOW_FRAMES = 144
MEMORY_FRAMES = 96
CONTEXT_FRAMES = 16
"""The trunk pads nothing in time, so it needs this many frames beyond those that it describes."""
UNJUDGED_FRAMES = 16
"""What begins this late in a window has shown no tail yet, and is left to the next window."""

_SILENT_DB = -145.0
_DEPTH_DB = 70.0
_UNIT_DB = 20.0
_SETTLING_FRAMES = 8
_FADE_DB = 6.0
_LOWEST_DB = (-55.0, -35.0)
_HIGHEST_DB = 65.0
# Every microphone has the bands up to here, even at 8 kHz sampling.
_REFERENCE_BANDS = int(np.searchsorted(MEL.edges_hz[1:], 3400))
_NEIGHBOUR_BINS = 16


class Spectra:
    """Power in mel bands, and in fine bins up to 2 kHz for every fourth mel frame."""

    def __init__(self) -> None:
        self._mel = MelPower(MEL)
        self._fine = Spectrogram(FINE_FRAME, FINE_EVERY * MEL.hop, FINE_BINS)

    def push(self, samples: Samples) -> tuple[Power, Power]:
        return self._mel.push(samples), self._fine.push(samples)

    def flush(self) -> tuple[Power, Power]:
        return self._mel.flush(), self._fine.flush()


class Levels:
    """Mel levels against the last two seconds, shape (frames, bands, 2).

    Channel 0 is relative to one level for all bands, so a saw that never stops keeps its spectrum.
    Channel 1 is relative to each band's own level, so a shot stands out from the cicadas.
    """

    def __init__(self) -> None:
        self._means_db = np.zeros(MEL.bands, np.float32)
        self._frames = 0.0

    def push(self, mel: Power) -> Floats:
        levels = np.empty((*mel.shape, 2), np.float32)
        self._frames = _relative(decibels(mel), self._means_db, self._frames, levels)
        return levels


def contrast(fine: Power) -> Floats:
    """How far each fine bin stands above its neighbours, shape (frames, 1, bins). Noise averages 0."""
    peaks = np.empty_like(fine)
    _over_neighbours(fine, peaks)
    np.log(peaks, peaks)
    return peaks[:, None]


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _relative(mel_db: Floats, means_db: Floats, frames: float, out: Floats) -> float:
    """`mel_db` is overwritten."""
    bands, cells = len(means_db), out.reshape(len(out), 2 * len(means_db))
    for k in range(len(mel_db)):
        levels_db = mel_db[k]
        top_db = levels_db[0]
        for band in range(bands):
            top_db = max(top_db, levels_db[band])
        if top_db < _SILENT_DB:
            # Digital silence says nothing of the forest's level: it only ages what was known.
            out[k, :, 0] = _LOWEST_DB[0] / _UNIT_DB
            out[k, :, 1] = _LOWEST_DB[1] / _UNIT_DB
            frames *= 0.9
            continue
        # A plain mean at first, which leaves out a fade-in. A mean that began too low would climb,
        # and steady noise would then seem to die away as a shot does.
        frames = min(frames + 1, MEMORY_FRAMES)
        floor_db, rate = np.float32(top_db - _DEPTH_DB), np.float32(1 / frames)
        if frames <= _SETTLING_FRAMES and top_db > means_db.max() + _FADE_DB:
            frames, rate = 1.0, np.float32(1)
        for band in range(bands):
            levels_db[band] = max(levels_db[band], floor_db)
            means_db[band] += (levels_db[band] - means_db[band]) * rate
        reference_db = np.float32(means_db[:_REFERENCE_BANDS].mean())
        for band in range(bands):
            cells[k, 2 * band] = _in_units(levels_db[band] - reference_db, _LOWEST_DB[0])
            cells[k, 2 * band + 1] = _in_units(levels_db[band] - means_db[band], _LOWEST_DB[1])
    return frames


@numba.njit(fastmath=True)
def _in_units(level_db: np.float32, lowest_db: float) -> np.float32:
    return min(max(level_db, np.float32(lowest_db)), np.float32(_HIGHEST_DB)) * np.float32(1 / _UNIT_DB)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _over_neighbours(fine: Power, out: Floats) -> None:
    bins, width = fine.shape[1], 2 * _NEIGHBOUR_BINS + 1
    sums = np.zeros(bins + width)
    for k in range(len(fine)):
        total = 0.0
        for i in range(bins + width - 1):
            total += fine[k, min(max(i - _NEIGHBOUR_BINS, 0), bins - 1)]
            sums[i + 1] = total
        floor = 1e-9 * total / bins + 10 ** (_SILENT_DB / 10)
        for i in range(bins):
            mean = (sums[i + width] - sums[i]) / width
            # The constant keeps the deep nulls of noise out of the logarithm.
            out[k, i] = 0.3 + 0.9 * (fine[k, i] + floor) / (mean + floor)
