"""What the HMMs see of a track.

Each track is stretched or squeezed to FRAMES frames, so that one element fits a note at any
tempo and every track costs the same to score. A frame holds log frequency, its two derivatives
and the loudness contour. What the stretching hides, duration above all, is kept in traits, which
an element models with one more Gaussian.

Every feature is divided by its usual spread within one element, so variances are near 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ
from edge.dsp.tracks.track import FREQUENCY, LEVEL, PURITY, SNR, Floats, Track

FRAMES = 20
DIMENSIONS = 4
TRAITS = 10
DURATION, LOG_SECONDS_PER_UNIT = 1, 0.2  # the trait that holds the duration, and its scale
OCTAVES_PER_UNIT = 0.1  # of dimension 0, which is log2 of the frequency in kHz

_PEER_DB = 10.0  # a track further under this one is not its neighbour in the song
_PEER_S = 0.3
# Fainter tracks are echoes and other birds. These two also bound the cost of an utterance.
_FAINTEST_DB = 25.0
_MOST_NOTES = 16
_CLEAR_SNR_DB = 20.0

_LEVEL_DB, _SNR_DB, _SECONDS, _OCTAVES, _TIME_S = range(5)


@dataclass(frozen=True)
class Notes:
    """Tracks as the HMMs see them; every array has one row for each."""

    frames: Floats  # (notes, FRAMES, DIMENSIONS)
    traits: Floats  # (notes, TRAITS)
    level_db: Floats
    snr_db: Floats
    seconds: Floats

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Notes":
        return Notes(*(column[rows] for column in vars(self).values()))


def join_notes(parts: Sequence[Notes]) -> Notes:
    return Notes(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def describe(tracks: Sequence[Track], most_unclear: int = _MOST_NOTES) -> tuple[list[int], Notes]:
    """Which of an utterance's tracks are loud enough to be scored, and their notes.

    A track near the noise floor is taken only if it is among the strongest `most_unclear`.
    """
    spans = np.array([(t.start, t.end, len(t.frames)) for t in tracks], np.int64)
    points = np.concatenate([track.frames for track in tracks])
    summary = np.zeros((5, len(tracks)), np.float32)
    chosen = np.empty(_MOST_NOTES, np.int64)
    frames = np.zeros((_MOST_NOTES, FRAMES, DIMENSIONS), np.float32)
    traits = np.empty((_MOST_NOTES, TRAITS), np.float32)
    count = _describe(points, spans, most_unclear, summary, chosen, frames, traits)
    level_db, snr_db, seconds = summary[:_OCTAVES].take(chosen[:count], axis=1)
    return chosen[:count].tolist(), Notes(frames[:count], traits[:count], level_db, snr_db, seconds)


@njit(cache=True, fastmath=True, error_model="numpy")
def _describe(
    points: Floats,
    spans: NDArray[np.int64],
    most_unclear: int,
    summary: Floats,
    chosen: NDArray[np.int64],
    frames: Floats,
    traits: Floats,
) -> int:
    tracks, at = len(spans), 0
    loudest = np.float32(-1e30)
    energy_db = np.empty(tracks, np.float32)
    for i in range(tracks):
        n = spans[i, 2]
        for t in range(at, at + n):
            points[t, FREQUENCY] = math.log2(points[t, FREQUENCY] / np.float32(1000))
            summary[_OCTAVES, i] += points[t, FREQUENCY] / n
            summary[_LEVEL_DB, i] += points[t, LEVEL] / n
            summary[_SNR_DB, i] += points[t, SNR] / n
        summary[_SECONDS, i] = (spans[i, 1] - spans[i, 0]) / RATE_HZ
        summary[_TIME_S, i] = (spans[i, 0] + spans[i, 1] - 2 * spans[0, 0]) / (2 * RATE_HZ)
        loudest = max(loudest, summary[_LEVEL_DB, i])
        at += n
    for i in range(tracks):
        audible = summary[_LEVEL_DB, i] >= loudest - _FAINTEST_DB
        energy_db[i] = summary[_LEVEL_DB, i] + 10 * math.log10(summary[_SECONDS, i]) if audible else -1e30

    count = at = 0
    for i in range(tracks):
        rank, n = 0, spans[i, 2]
        for j in range(tracks):
            rank += energy_db[j] > energy_db[i]
        most = _MOST_NOTES if summary[_SNR_DB, i] >= _CLEAR_SNR_DB else most_unclear
        if energy_db[i] > -1e29 and rank < most and count < _MOST_NOTES:
            _stretch(points[at : at + n], summary[_LEVEL_DB, i], frames[count])
            _own_traits(points[at : at + n], summary[_OCTAVES, i], summary[_SECONDS, i], traits[count])
            _song_traits(summary, i, traits[count])
            chosen[count] = i
            count += 1
        at += n
    return count


@njit(cache=True, fastmath=True, error_model="numpy")
def _stretch(points: Floats, level_db: float, frames: Floats) -> None:
    """Average the track into FRAMES equal parts, and add derivatives by HTK's regression."""
    width = len(points) / FRAMES
    for t in range(FRAMES):
        low, high = t * width, (t + 1) * width
        for j in range(int(low), min(int(high) + 1, len(points))):
            share = (min(high, j + 1.0) - max(low, float(j))) / width
            frames[t, 0] += share * points[j, FREQUENCY] / OCTAVES_PER_UNIT
            frames[t, 3] += share * (points[j, LEVEL] - level_db) / 3
    for d in range(2):
        for t in range(FRAMES):
            for k in range(1, 3):
                frames[t, d + 1] += k * (frames[min(t + k, FRAMES - 1), d] - frames[max(t - k, 0), d]) / 10
    for t in range(FRAMES):  # slopes have long tails, which a Gaussian cannot follow
        frames[t, 1] = _squash(frames[t, 1] / 0.1) / 0.5
        frames[t, 2] = _squash(frames[t, 2] / 0.04) / 0.6


@njit(cache=True, fastmath=True)
def _squash(x: float) -> float:
    """asinh, at a third of the library's cost."""
    return math.log(np.float32(x + math.sqrt(x * x + 1)))


@njit(cache=True, fastmath=True, error_model="numpy")
def _own_traits(points: Floats, octaves: float, seconds: float, traits: Floats) -> None:
    n = len(points)
    purity = vibrato = tremolo = rise = arch = 0.0
    for t in range(n):
        offset = points[t, FREQUENCY] - octaves
        purity += points[t, PURITY] / n
        rise += offset / (n - n // 2) if t >= n // 2 else -offset / (n // 2)
        if n // 4 <= t < n - n // 4:
            arch += offset / (n - 2 * (n // 4))
        if t >= 2:
            bend = points[t, FREQUENCY] - 2 * points[t - 1, FREQUENCY] + points[t - 2, FREQUENCY]
            vibrato += abs(bend) / (n - 2)
            tremolo += abs(points[t, LEVEL] - points[t - 1, LEVEL]) / (n - 2)
    traits[0] = octaves / OCTAVES_PER_UNIT
    traits[DURATION] = math.log(seconds) / LOG_SECONDS_PER_UNIT
    traits[2] = purity / 0.8
    traits[3] = math.log(vibrato + 1e-3) / 0.3
    traits[4] = math.log(tremolo + 0.2) / 0.2
    traits[5] = _squash(rise / 0.05) / 0.6
    traits[6] = _squash(arch / 0.02) / 0.6


@njit(cache=True, fastmath=True, error_model="numpy")
def _song_traits(summary: Floats, i: int, traits: Floats) -> None:
    """The note among its neighbours: time to the nearest, steps in pitch, and their pitch."""
    nearest_s, weight, step, pitch = 1.0, 0.0, 0.0, 0.0
    for j in range(summary.shape[1]):
        if j != i and summary[_LEVEL_DB, j] > summary[_LEVEL_DB, i] - _PEER_DB:
            apart_s = abs(summary[_TIME_S, j] - summary[_TIME_S, i])
            interval = summary[_OCTAVES, j] - summary[_OCTAVES, i]
            nearness = math.exp(np.float32(-apart_s / _PEER_S))
            nearest_s = min(nearest_s, apart_s)
            weight += nearness
            step += nearness * abs(interval)
            pitch += nearness * interval
    traits[7] = math.log(nearest_s + 0.03) / 0.4
    traits[8] = math.log(step / (weight + 0.05) + 0.03) / 0.6
    traits[9] = (summary[_OCTAVES, i] + pitch / (weight + 0.3)) / 0.15
