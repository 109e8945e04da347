"""Streaming power spectra."""

import numba
import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import Samples

Power = NDArray[np.float32]
"""Shape (frames, bins or bands). A full-scale sine reads about 1."""


class Spectrogram:
    """Frame k ends at sample (k + 1) × hop, and silence is taken to precede the stream.

    Only the lowest `bins` bins of the FFT are returned.
    """

    def __init__(self, frame: int, hop: int, bins: int) -> None:
        if not (0 < hop <= frame and 0 < bins <= frame // 2 + 1):
            raise ValueError(f"a frame of {frame} samples cannot give a hop of {hop} and {bins} bins")
        self._hop = hop
        self._bins = bins
        self._window = (4 * np.hanning(frame + 1)[:-1]).astype(np.float32)
        self._silence = np.zeros(frame - hop, np.float32)
        self._held = self._silence

    def push(self, samples: Samples) -> Power:
        audio = np.concatenate((self._held, samples), dtype=np.float32)
        frames = _windowed(audio, self._window, self._hop)
        self._held = audio[len(frames) * self._hop :]
        # With the default norm NumPy computes a float32 transform in float64, which is slower.
        return _power(np.fft.rfft(frames, norm="forward"), self._bins)

    def flush(self) -> Power:
        """Complete the last hop with silence, and start again."""
        missing = (len(self._silence) - len(self._held)) % self._hop
        power = self.push(np.zeros(missing, np.float32))
        self._held = self._silence
        return power


@numba.njit(cache=True)
def _windowed(audio: Samples, window: NDArray[np.float32], hop: int) -> NDArray[np.float32]:
    frames = np.empty(((len(audio) - len(window) + hop) // hop, len(window)), np.float32)
    for k in range(len(frames)):
        source = audio[k * hop :]
        for i in range(len(window)):
            frames[k, i] = source[i] * window[i]
    return frames


@numba.njit(cache=True)
def _power(spectra: NDArray[np.complexfloating], bins: int) -> Power:
    power = np.empty((len(spectra), bins), np.float32)
    for k in range(len(spectra)):
        for i in range(bins):
            value = spectra[k, i]
            power[k, i] = value.real * value.real + value.imag * value.imag
    return power
