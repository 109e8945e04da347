"""Streaming power spectra."""

from functools import cache

import numba
import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import Samples

Power = NDArray[np.float32]
"""Shape (frames, bins or bands). A full-scale sine reads about 1."""

# Transformed at a time. Few enough to stay in the processor's cache, and to keep a node's heap small.
_BATCH_SAMPLES = 50 * 1024


class Spectrogram:
    """Frame k ends at sample (k + 1) × hop, and silence is taken to precede the stream.

    Only the lowest `bins` bins of the FFT are returned.
    """

    def __init__(self, frame: int, hop: int, bins: int) -> None:
        if not (0 < hop <= frame and 0 < bins <= frame // 2 + 1):
            raise ValueError(f"a frame of {frame} samples cannot give a hop of {hop} and {bins} bins")
        self._hop = hop
        self._bins = bins
        self._batch = max(_BATCH_SAMPLES // frame, 1)
        self._window = _hann(frame)
        self._silence = np.zeros(frame - hop, np.float32)
        self._held = self._silence

    def push(self, samples: Samples) -> Power:
        audio = np.concatenate((self._held, samples), dtype=np.float32)
        count = (len(audio) - len(self._silence)) // self._hop
        power = np.empty((count, self._bins), np.float32)
        for first in range(0, count, self._batch):
            frames = np.empty((min(self._batch, count - first), len(self._window)), np.float32)
            _windowed(audio[first * self._hop :], self._window, self._hop, frames)
            # With the default norm NumPy computes a float32 transform in float64, which is slower.
            _power(np.fft.rfft(frames, norm="forward").view(np.float32), power[first : first + self._batch])
        self._held = audio[count * self._hop :]
        return power

    def flush(self) -> Power:
        """Complete the last hop with silence, and start again."""
        missing = (len(self._silence) - len(self._held)) % self._hop
        power = self.push(np.zeros(missing, np.float32))
        self._held = self._silence
        return power


@cache
def _hann(frame: int) -> Samples:
    return (4 * np.hanning(frame + 1)[:-1]).astype(np.float32)


@numba.njit(cache=True)
def _windowed(audio: Samples, window: Samples, hop: int, frames: Samples) -> None:
    for k in range(len(frames)):
        source = audio[k * hop :]
        for i in range(len(window)):
            frames[k, i] = source[i] * window[i]


@numba.njit(cache=True)
def _power(pairs: NDArray[np.float32], power: Power) -> None:
    """From real and imaginary parts, side by side."""
    for k in range(len(power)):
        for i in range(power.shape[1]):
            power[k, i] = pairs[k, 2 * i] * pairs[k, 2 * i] + pairs[k, 2 * i + 1] * pairs[k, 2 * i + 1]
