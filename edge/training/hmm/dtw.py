"""Distances between tracks by dynamic time warping that allows a partial match.

The tracker often loses the start or end of a note, so a match may begin and end part-way into
either track. Frames left out pay a fixed price. The distance thus grows with the cumulative
distance along the matching path, and falls with the share of both tracks that the path covers.
"""

import numpy as np
from numba import njit

from edge.audio.samples import Floats
from edge.detectors.species.hmm.features import DIMENSIONS


def dtw_distances(frames: Floats, skip_cost: float) -> Floats:
    """Mean cost per frame for every pair of (tracks, frames, DIMENSIONS), in scipy's condensed order."""
    count = len(frames)
    out = np.empty(count * (count - 1) // 2, np.float32)
    _all_pairs(np.ascontiguousarray(np.moveaxis(frames, 0, -1), np.float32), np.float32(skip_cost), out)
    return out


@njit(cache=True, fastmath=True, nogil=True)
def _all_pairs(frames: Floats, skip: np.float32, out: Floats) -> None:
    """Each track against all those before it at once; `frames` is (frames, DIMENSIONS, tracks)."""
    length, _, count = frames.shape
    above = np.empty((length + 1, count), np.float32)
    row = np.empty((length + 1, count), np.float32)
    best = np.empty(count, np.float32)
    own = np.empty(DIMENSIONS, np.float32)
    for a in range(1, count):
        for j in range(length + 1):
            for b in range(a):
                above[j, b] = j * skip
                best[b] = 2 * length * skip
        for i in range(1, length + 1):
            for d in range(DIMENSIONS):
                own[d] = frames[i - 1, d, a]
            for b in range(a):
                row[0, b] = i * skip
            for j in range(1, length + 1):
                _extend(own, frames[j - 1], above[j - 1], above[j], row[j - 1], row[j], a)
                if i == length or j == length:
                    rest = np.float32(2 * length - i - j) * skip
                    for b in range(a):
                        best[b] = min(best[b], row[j, b] + rest)
            above, row = row, above
        for b in range(a):
            out[b * count - b * (b + 1) // 2 + a - b - 1] = best[b] / (2 * length)


@njit(cache=True, fastmath=True, nogil=True)
def _extend(
    own: Floats, others: Floats, diagonal: Floats, up: Floats, left: Floats, cell: Floats, count: int
) -> None:
    """One cell of every pair's grid. A diagonal step covers a frame of each track, so pays twice."""
    for b in range(count):
        cost = np.float32(0)
        for d in range(DIMENSIONS):
            cost += abs(own[d] - others[d, b])
        cell[b] = cost + min(diagonal[b] + cost, up[b], left[b])
