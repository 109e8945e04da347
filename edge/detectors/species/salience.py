"""How much each second of audio sounds like a call, in decibel-seconds over the noise floor."""

import math
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.dsp.tracks.track import Track

CELL = 24_576
"""Samples in the step by which species work advances: two of the tracker's, and half a window."""

_TRACK_CEILING_DB = 30.0
_BLOCK = 32
_FRAME = 512
_LEAST_RISE = 10 ** (7 / 10)
_MOST_RISE = 10 ** (25 / 10)
_BURST_WEIGHT = 0.5
# Bins of 375 Hz, gathered into bands of about an octave.
_BINS = np.arange(1, 21)
_BAND_EDGES = np.array([0, 2, 5, 10, 20])
_TIME = np.arange(_BLOCK)[:, None] + 0.5
_BASIS = (np.cos(np.pi * _TIME * _BINS / _BLOCK) * np.sin(np.pi * _TIME / _BLOCK) ** 2).astype(np.float32)


@dataclass(slots=True)
class Cell:
    """What was heard in one `CELL` of samples."""

    salience: float = 0.0
    moment: float = 0.0
    """Salience times sample index, summed: over `salience`, the centre of the sound."""
    onset: int | None = None
    best_track: Track | None = None
    _best_salience: float = 0.0

    def add_track(self, track: Track) -> None:
        salience = track.duration_s * min(max(track.strength_db, 0), _TRACK_CEILING_DB)
        self._add(salience, (track.start + track.end) / 2, track.start)
        if salience > self._best_salience:
            self._best_salience, self.best_track = salience, track

    def add_bursts(self, samples: Samples, start: int) -> None:
        """Crows, jays, ducks and drumming leave few tracks, but they do lift a whole octave."""
        # Frame by frame, since one large product would start BLAS threads.
        frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME // _BLOCK, _BLOCK)
        total_db, centre, first = _bursts(frames @ _BASIS, _BAND_EDGES)
        if total_db:
            salience = _BURST_WEIGHT * total_db * _FRAME / RATE_HZ
            self._add(salience, start + _FRAME * centre, start + _FRAME * first)

    def _add(self, salience: float, centre: float, onset: int) -> None:
        self.salience += salience
        self.moment += salience * centre
        self.onset = onset if self.onset is None else min(self.onset, onset)


@numba.njit(cache=True)
def _bursts(bins: Floats, edges: NDArray[np.int64]) -> tuple[float, float, int]:
    """From [frames, blocks, bins]: the frames' summed rise in dB, its centre and its first strong frame."""
    # Sizes come from the arrays: loops of known length are unrolled, into a megabyte of the compiler's code.
    frames, blocks, _ = bins.shape
    power = np.zeros((len(edges) - 1, frames))
    squares = np.empty(bins.shape[2], np.float32)
    peak = 0.0
    for frame in range(frames):
        squares[:] = 0
        for block in range(blocks):
            for i in range(len(squares)):
                squares[i] += bins[frame, block, i] * bins[frame, block, i]
        for band in range(len(power)):
            for i in range(edges[band], edges[band + 1]):
                power[band, frame] += squares[i]
            peak = max(peak, power[band, frame])
    if peak == 0:
        return 0.0, 0.0, 0
    # Plain loops: numba's array functions would load megabytes of its compiler.
    floors = np.empty(len(power))
    for band in range(len(power)):
        floors[band] = _kth_least(power[band], frames // 6) + 1e-5 * peak
    heights = np.empty(frames)
    total = moment = highest = 0.0
    for frame in range(frames):
        rise = _LEAST_RISE
        for band in range(len(power)):
            rise = max(rise, min(power[band, frame] / floors[band], _MOST_RISE))
        heights[frame] = height = 10 * math.log10(rise / _LEAST_RISE)
        total, moment, highest = total + height, moment + height * frame, max(highest, height)
    if total == 0:
        return 0.0, 0.0, 0
    first = 0
    while heights[first] < highest / 2:
        first += 1
    return total, moment / total + 0.5, first


@numba.njit(cache=True)
def _kth_least(values: NDArray[np.float64], k: int) -> float:
    least = math.inf
    for value in values:
        not_above = 0
        for i in range(len(values)):
            not_above += values[i] <= value
        least = min(least, value if not_above > k else math.inf)
    return least
