"""Streaming power spectra."""

import numba
import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import Samples
from edge.dsp.fft import FftTables, fft_tables, spectrum_at, transform_frames
from edge.dsp.simd import WIDTH, aligned, load, repeated, store

Power = NDArray[np.float32]
"""Shape (frames, bins or bands). A full-scale sine reads about 1."""

Bands = tuple[NDArray[np.int64], NDArray[np.float32]]
"""Each band's first and past-the-last bin, and all the bands' weights, end to end."""


class Spectrogram:
    """Frame k ends at sample (k + 1) × hop, and silence is taken to precede the stream.

    It gives the lowest `bins` bins of the FFT, or weighted sums of them.
    """

    def __init__(self, frame: int, hop: int, bins: int, bands: Bands | None = None) -> None:
        if frame % WIDTH or not (0 < hop <= frame and 0 < bins <= frame // 2 + 1):
            raise ValueError(f"a frame of {frame} samples cannot give a hop of {hop} and {bins} bins")
        self._hop = hop
        self._tables = fft_tables(frame, bins)
        self._spans, self._weights = bands or _one_bin_each(bins)
        self._silence = np.zeros(frame - hop, np.float32)
        self._held = self._silence

    def push(self, samples: Samples) -> Power:
        audio = np.concatenate((self._held, samples), dtype=np.float32)
        count = (len(audio) - len(self._silence)) // self._hop
        power = np.empty((count, len(self._spans)), np.float32)
        _band_power(audio, self._hop, self._tables, self._spans, self._weights, power)
        self._held = audio[count * self._hop :].copy()  # The next stage can then reuse the warm memory.
        return power

    def flush(self) -> Power:
        """Complete the last hop with silence, and start again."""
        missing = (len(self._silence) - len(self._held)) % self._hop
        power = self.push(np.zeros(missing, np.float32))
        self._held = self._silence
        return power


def _one_bin_each(bins: int) -> Bands:
    return np.column_stack([np.arange(bins), np.arange(1, bins + 1)]), np.ones(bins, np.float32)


@numba.njit(cache=True)
def _band_power(
    audio: Samples, hop: int, tables: FftTables, spans: NDArray[np.int64], weights: Power, out: Power
) -> None:
    bins = len(tables[2])
    room, power, starts = aligned(len(tables[0]) * WIDTH), aligned(bins * WIDTH), np.empty(WIDTH, np.int64)
    for first in range(0, len(out), WIDTH):
        frames = min(len(out) - first, WIDTH)
        for lane in range(WIDTH):
            starts[lane] = (first + min(lane, frames - 1)) * hop
        transform_frames(audio, starts, tables, room)
        for k in range(bins):
            re, im = spectrum_at(k, tables, room)
            store(power, k * WIDTH, re * re + im * im)
        used = 0
        for band in range(len(spans)):
            total = repeated(0)
            for k in range(spans[band, 0], spans[band, 1]):
                total = total + load(power, k * WIDTH) * repeated(weights[used])
                used += 1
            store(room, band * WIDTH, total)
        for frame in range(frames):
            for band in range(len(spans)):
                out[np.uint64(first + frame), band] = room[band * WIDTH + frame]
