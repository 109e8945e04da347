"""Streaming mel spectra, as power or in decibels."""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ
from edge.dsp.simd import log
from edge.dsp.spectrogram import Bands, Spectrogram

SILENCE_DB = -170.0
"""What digital silence reads: far below the noise of any recording, however quiet."""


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


class MelPower(Spectrogram):
    """The mean power of each band's bins, shape (frames, bands)."""

    def __init__(self, settings: MelSettings) -> None:
        bands = _filters(settings)
        super().__init__(settings.frame, settings.hop, bands[0].item(-1), bands)


@numba.njit(fastmath=True)
def in_decibels(power: float) -> np.float32:
    """Of one value, for kernels."""
    return np.float32(10 / np.log(10)) * log(power + np.float32(10 ** (SILENCE_DB / 10)))


@cache
def _filters(settings: MelSettings) -> Bands:
    if not 0 <= settings.low_hz < settings.high_hz <= RATE_HZ / 2:
        raise ValueError(f"mel bands must lie between 0 and {RATE_HZ // 2} Hz")
    bins_hz = np.fft.rfftfreq(settings.frame, 1 / RATE_HZ)
    edges = settings.edges_hz
    # A band narrower than a bin would catch nothing, so each slope is at least a bin wide.
    widths = np.maximum(np.diff(edges), bins_hz[1])[:, None]
    offsets = bins_hz - edges[1:-1, None]
    weights = np.maximum(0, 1 - np.maximum(-offsets / widths[:-1], offsets / widths[1:]))
    spans = np.array([(used[0], used[-1] + 1) for used in map(np.flatnonzero, weights)])
    return spans, (weights / weights.sum(axis=1, keepdims=True))[weights > 0].astype(np.float32)
