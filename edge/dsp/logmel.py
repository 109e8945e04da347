"""Streaming mel spectra, as power or in decibels."""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ, Samples
from edge.dsp.spectrogram import Power, Spectrogram

SILENCE_DB = -170.0
"""What digital silence reads: far below the noise of any recording, however quiet."""
_SILENCE, _DB = np.float32(10 ** (SILENCE_DB / 10)), np.float32(10 / np.log(10))


@dataclass(frozen=True)
class MelSettings:
    frame: int
    """Samples in a Hann window, which is also the size of the FFT."""
    hop: int
    bands: int
    low_hz: float
    high_hz: float

    @property
    def edges_hz(self) -> NDArray[np.float64]:
        """Band b rises from edge b, peaks at edge b + 1 and ends at edge b + 2."""
        return np.geomspace(self.low_hz + 700, self.high_hz + 700, self.bands + 2) - 700


class MelPower:
    """The mean power of each band's bins, shape (frames, bands). Framed as `Spectrogram` is."""

    def __init__(self, settings: MelSettings) -> None:
        self._spans, self._weights = _filters(settings)
        self._spectrogram = Spectrogram(settings.frame, settings.hop, self._spans.item(-1))

    def push(self, samples: Samples) -> Power:
        return self._bands(self._spectrogram.push(samples))

    def flush(self) -> Power:
        return self._bands(self._spectrogram.flush())

    def _bands(self, power: Power) -> Power:
        bands = np.empty((len(power), len(self._spans)), np.float32)
        _apply(power, self._spans, self._weights, bands)
        return bands


def decibels(power: Power) -> NDArray[np.float32]:
    levels: NDArray[np.float32] = power + _SILENCE
    np.log(levels, levels)
    levels *= _DB
    return levels


@cache
def _filters(settings: MelSettings) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Each band's first and past-the-last bin, and its triangle over all the bins."""
    if not 0 <= settings.low_hz < settings.high_hz <= RATE_HZ / 2:
        raise ValueError(f"mel bands must lie between 0 and {RATE_HZ // 2} Hz")
    bins_hz = np.fft.rfftfreq(settings.frame, 1 / RATE_HZ)
    edges = settings.edges_hz
    # A band narrower than a bin would catch nothing, so each slope is at least a bin wide.
    widths = np.maximum(np.diff(edges), bins_hz[1])[:, None]
    offsets = bins_hz - edges[1:-1, None]
    weights = np.maximum(0, 1 - np.maximum(-offsets / widths[:-1], offsets / widths[1:]))
    spans = np.array([(used[0], used[-1] + 1) for used in map(np.flatnonzero, weights)])
    return spans, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@numba.njit(cache=True)
def _apply(power: Power, spans: NDArray[np.int64], weights: NDArray[np.float32], bands: Power) -> None:
    # Not a matrix product: BLAS rounds differently for different numbers of frames.
    # Four frames at a time, since each addition waits for the one before.
    last = len(power) - 1
    for k in range(0, len(power), 4):
        a, b, c, d = (
            np.uint64(k),
            np.uint64(min(k + 1, last)),
            np.uint64(min(k + 2, last)),
            np.uint64(min(k + 3, last)),
        )
        for band in range(len(spans)):
            sum_a = sum_b = sum_c = sum_d = np.float32(0)
            for i in range(np.uint64(spans[band, 0]), np.uint64(spans[band, 1])):
                weight = weights[band, i]
                sum_a, sum_b = sum_a + power[a, i] * weight, sum_b + power[b, i] * weight
                sum_c, sum_d = sum_c + power[c, i] * weight, sum_d + power[d, i] * weight
            bands[a, band], bands[b, band], bands[c, band], bands[d, band] = sum_a, sum_b, sum_c, sum_d
