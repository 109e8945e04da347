"""Link the peaks of successive frames into tracks, and drop the short, weak and steady ones."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.dsp.tracks.peaks import MAX_PEAKS
from edge.dsp.tracks.track import COLUMNS, FREQUENCY, LEVEL, SNR, Floats

Ints = NDArray[np.int64]

MAX_FRAMES = 256  # a longer sound goes on as a new track
_MAX_GAP = 2  # frames that a track may miss
_SLOTS = MAX_PEAKS * (_MAX_GAP + 2)
_STEADY_BINS = 0.05  # no bird holds a pitch this well for MAX_FRAMES
_MIN_FRAMES = 8
_MIN_SNR_DB = 12.0
_MAX_JUMP_BINS = 2.0
# Cutting a note this far below its own peak, not at the noise floor, gives it the same
# length near and far, and takes off the echo.
_DEPTH_DB = 18.0

Limits = tuple[float, float]
"""The bins between which a track's mean frequency must lie."""


class Links(NamedTuple):
    """The tracks that are still growing, and those finished in the last call."""

    growing: Floats  # (slots, MAX_FRAMES + gap, COLUMNS)
    first: Ints  # frame number at which each slot's track began
    length: Ints  # 0 for a free slot
    done: Floats  # frames of the finished tracks, end to end
    spans: Ints  # (finished tracks, 3): first frame number, and from and to in `done`


def empty_links(frames: int) -> Links:
    """State for calls of at most `frames` frames."""
    room = _SLOTS * (MAX_FRAMES + _MAX_GAP + frames)
    return Links(
        np.zeros((_SLOTS, MAX_FRAMES + _MAX_GAP, COLUMNS), np.float32),
        np.zeros(_SLOTS, np.int64),
        np.zeros(_SLOTS, np.int64),
        np.zeros((room, COLUMNS), np.float32),
        np.zeros((room // 4, 3), np.int64),
    )


@njit(cache=True, error_model="numpy")
def link(peaks: Floats, counts: Ints, frame0: int, last: bool, links: Links, limits: Limits) -> int:
    """Take in the frames numbered from `frame0`; return how many tracks were finished."""
    growing, first, length, done, spans = links
    finished = np.int64(0)
    used = _SLOTS  # Slots are filled from the first, so that most frames look at few.
    for t in range(len(counts) + last):
        now, over = frame0 + t, t == len(counts)
        while used and not length[used - 1]:
            used -= 1
        for slot in range(used):
            n = length[slot]
            if n and (over or n >= MAX_FRAMES or now - first[slot] - n > _MAX_GAP):
                if n >= _MIN_FRAMES:
                    finished = _cut(growing[slot, :n], first[slot], done, spans, finished, limits)
                length[slot] = 0
        for p in range(0 if over else counts[t]):
            best, best_miss, free = -1, _MAX_JUMP_BINS, min(used, _SLOTS - 1)
            for slot in range(used):
                n = length[slot]
                if n == 0:
                    free = min(free, slot)
                elif first[slot] + n <= now:  # not yet taken by a stronger peak
                    ahead = now - first[slot] - n + 1
                    newest = growing[slot, n - 1, FREQUENCY]
                    slope = (newest - growing[slot, max(n - 3, 0), FREQUENCY]) / 2
                    miss = abs(peaks[t, p, FREQUENCY] - newest - slope * ahead / 2)
                    miss += 0.25 * (ahead - 1) + 0.5 / n  # favour unbroken, established tracks
                    if miss < best_miss:
                        best, best_miss = slot, miss
            if best < 0:
                best, first[free], used = free, now, max(used, free + 1)
            for n in range(length[best], now - first[best] + 1):
                left = now - first[best] + 1 - n  # a gap is bridged by a straight line
                for c in range(COLUMNS):
                    before = growing[best, n - 1, c] if n else peaks[t, p, c]
                    growing[best, n, c] = before + (peaks[t, p, c] - before) / left
            length[best] = now - first[best] + 1
    return int(finished)


@njit(cache=True, error_model="numpy")
def _cut(
    frames: Floats, frame0: int, done: Floats, spans: Ints, finished: np.int64, limits: Limits
) -> np.int64:
    """Keep each loud stretch of a linked chain that is worth a track."""
    loudest = frames[0, LEVEL]
    for t in range(len(frames)):
        loudest = max(loudest, frames[t, LEVEL])
    start = end = 0
    for t in range(len(frames) + _MAX_GAP + 1):
        if t < len(frames) and frames[t, LEVEL] >= loudest - _DEPTH_DB:
            if end == start:
                start = t
            end = t + 1
        elif t - end >= _MAX_GAP:
            if end - start >= _MIN_FRAMES and _is_worthy(frames[start:end], limits):
                at = spans[finished - 1, 2] if finished else 0
                for n in range(end - start):
                    for c in range(COLUMNS):
                        done[at + n, c] = frames[start + n, c]
                spans[finished, 0] = frame0 + start
                spans[finished, 1] = at
                spans[finished, 2] = at + end - start
                finished += 1
            start = end
    return finished


@njit(cache=True, error_model="numpy")
def _is_worthy(frames: Floats, limits: Limits) -> bool:
    n = len(frames)
    frequency = square = snr = 0.0
    for t in range(n):
        frequency += frames[t, FREQUENCY] / n
        square += float(frames[t, FREQUENCY]) ** 2 / n
        snr += frames[t, SNR] / n
    steady = n >= MAX_FRAMES - 2 * _MAX_GAP and square - frequency**2 < _STEADY_BINS**2
    return limits[0] <= frequency < limits[1] and snr >= _MIN_SNR_DB and not steady
