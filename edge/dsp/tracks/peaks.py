"""Judge each spectral peak: sinusoid or noise (after Jančovič and Köküer, 2011).

A peak is described by the shape of the magnitudes around it and by the continuity of its phase.
Two Gaussian mixtures, trained by `edge.training.hmm.peak_models`, give the log-likelihood ratio
of sinusoid to noise, called purity here.
"""

import math
from functools import cache
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.audio.samples import Floats
from edge.dsp.tracks.spectrum import BINS, FRAME, HOP, IMAGINARY, POWER, REAL
from edge.dsp.tracks.track import FREQUENCY, LEVEL, PURITY, SNR

PEAK_MODELS = Path(__file__).with_name("peak_models.npz")
REACH = 3  # bins on each side of a peak that describe it
FEATURES = 2 * REACH + 2
COMPONENTS = 16  # of each mixture
MAX_PEAKS = 3  # per frame, which bounds the cost of a chorus

_BOTH = 2 * COMPONENTS
_GATE = np.float32(10 ** (10 / 10))  # over the noise floor
_MASKED = np.float32(10 ** (-20 / 10))  # under the frame's strongest peak
_LEAST_PURITY = -4.0  # lenient for one frame: the track as a whole is judged later
_MOST_PURITY = 8.0
_DB = 10 / math.log(10)
_TINY = np.float32(1e-5)


@cache
def load_peak_models() -> Floats:
    """A flattened table. Rows: means, then half precisions, then the log constant. Columns: components.

    The first half of the components models sinusoids, the second half noise.
    """
    with np.load(PEAK_MODELS) as stored:
        return np.asarray(stored["mixtures"], np.float32).reshape((2 * FEATURES + 1) * _BOTH)


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def describe_peak(spectra: Floats, k: int, t: int, features: Floats) -> float:
    """Write the features of the peak at bin `k` of column `t`; return its frequency in bins."""
    power = spectra[POWER]
    scale = np.float32(1) / power[k, t]
    side = 1 if power[k + 1, t] > power[k - 1, t] else -1  # shapes are mirror images
    for d in range(1, REACH + 1):
        features[2 * d - 2] = np.log(power[k + side * d, t] * scale + _TINY)
        features[2 * d - 1] = np.log(power[k - side * d, t] * scale + _TINY)
    frequency = k + side * 0.5 * (features[1] - features[0]) / (features[0] + features[1] - 1e-3)

    before = k
    for j in (k - 1, k + 1):
        if power[j, t - 1] > power[before, t - 1]:
            before = j
    below = np.sqrt(power[before - 1, t - 1])
    above = np.sqrt(power[before + 1, t - 1])
    lobe = below + 2 * np.sqrt(power[before, t - 1]) + above + 1e-30
    frequency_before = before + 2 * (above - below) / lobe

    # A sinusoid's phase advances by its mean frequency over the hop, and is flat across its lobe.
    x, y = spectra[REAL], spectra[IMAGINARY]
    advance = _turns(x[k, t], y[k, t], x[before, t - 1], y[before, t - 1])
    slip = advance - 0.5 * (frequency + frequency_before) * HOP / FRAME
    features[2 * REACH] = slip - np.floor(slip + 0.5)
    features[2 * REACH + 1] = _turns(x[k + 1, t], y[k + 1, t], x[k - 1, t], y[k - 1, t])
    return float(frequency)


@njit(cache=True, fastmath=True, error_model="numpy")
def _turns(x: float, y: float, x0: float, y0: float) -> float:
    """The angle from (x0, y0) to (x, y) in turns, good to 0.002 and far cheaper than atan2."""
    along, across = float(x * x0 + y * y0), float(y * x0 - x * y0)
    ratio = (abs(along) - abs(across)) / (abs(along) + abs(across) + 1e-60)
    acute = 0.125 - ratio * (0.15625 - 0.03125 * ratio * ratio)
    return math.copysign(0.25 - math.copysign(0.25 - acute, along), across)


@njit(cache=True, fastmath=True, error_model="numpy")
def find_peaks(
    spectra: Floats,
    frames: int,
    floor: Floats,
    bins: tuple[int, int],
    mixtures: Floats,
    peaks: Floats,
    counts: NDArray[np.int64],
) -> None:
    """Write each frame's sinusoids, strongest first, to `peaks` (frames, MAX_PEAKS, COLUMNS)."""
    ranked = np.zeros((MAX_PEAKS, frames), np.int32)
    _rank_peaks(spectra[POWER], floor, bins, ranked)
    # Each pass is free of branches, so that the processor can work on several peaks at once.
    places, found = np.empty((MAX_PEAKS * frames + 1, 2), np.int64), 0
    for frame in range(frames):
        counts[frame] = 0
        masked = _MASKED * spectra[POWER, ranked[0, frame] % BINS, frame + 1]
        for rank in range(MAX_PEAKS):
            k = ranked[rank, frame] % BINS
            places[found, 0], places[found, 1] = k, frame
            found += (k > 0) & (spectra[POWER, k, frame + 1] >= masked)
    features, frequencies = np.empty((FEATURES, found), np.float32), np.empty(found, np.float32)
    for i in range(found):
        frequencies[i] = describe_peak(spectra, places[i, 0], places[i, 1] + 1, features[:, i])
    # Typed, since numba would compile a copy for each literal.
    sinusoid = _best_fits(features, mixtures, np.int64(0))
    noise = _best_fits(features, mixtures, np.int64(COMPONENTS))
    for i in range(found):
        k, frame = places[i, 0], places[i, 1]
        purity = sinusoid[i] - noise[i]
        n, power = counts[frame], spectra[POWER, k, frame + 1]
        peaks[frame, n, FREQUENCY] = frequencies[i]
        peaks[frame, n, LEVEL] = _DB * np.log(power)
        peaks[frame, n, SNR] = _DB * np.log(power / floor[k])
        peaks[frame, n, PURITY] = min(purity, _MOST_PURITY)
        counts[frame] += purity > _LEAST_PURITY


@njit(cache=True, fastmath=True)
def _best_fits(features: Floats, mixtures: Floats, first: np.int64) -> Floats:
    """Each peak's log-likelihood under the best component of one mixture. It vectorises over the peaks."""
    best = np.full(features.shape[1], -1e30, np.float32)
    for c in range(first, first + COMPONENTS):
        column = mixtures[c:]
        for i in range(len(best)):
            fit = column[2 * FEATURES * _BOTH]
            for d in range(FEATURES):
                error = features[d, i] - column[d * _BOTH]
                fit -= error * error * column[(FEATURES + d) * _BOTH]
            best[i] = max(best[i], fit)
    return best


@njit(cache=True, fastmath=True)
def _rank_peaks(power: Floats, floor: Floats, bins: tuple[int, int], ranked: NDArray[np.int32]) -> None:
    """Each frame's three strongest peaks over the gate, as their power's bits with the bin in the lowest.

    Positive floats sort as their bits do, so ranking takes no branch, and vectorises over the frames.
    """
    bits = power.view(np.int32)
    first, second, third = ranked[0], ranked[1], ranked[2]
    for k in range(bins[0], bins[1]):
        gate = np.float32(_GATE * floor[k]).view(np.int32)
        below, row, above = bits[k - 1, 1:], bits[k, 1:], bits[k + 1, 1:]
        for frame in range(len(first)):
            is_peak = row[frame] > max(gate, below[frame], above[frame])
            key = np.int32(row[frame] & -BINS | k) if is_peak else np.int32(0)
            one, two, three = first[frame], second[frame], third[frame]
            first[frame] = max(one, key)
            second[frame] = max(two, min(one, key))
            third[frame] = max(three, min(two, key))
