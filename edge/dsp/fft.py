"""Real FFTs of `WIDTH` frames at once, one in each lane of a vector, for other kernels to call.

It is several times quicker than NumPy's, and a frame's result does not depend on its lane or its neighbours.

Even and odd samples are the real and imaginary parts of a sequence half as long. Butterflies halve that for
as long as they can, and each bin is then a weighted sum of a few results. The weights undo the bit reversal,
finish any odd factor of the length, and part the even samples from the odd.
"""

from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.audio.samples import Floats
from edge.dsp.simd import WIDTH, Vector, load, repeated, store, transpose

_POINT = 2 * WIDTH

FftTables = tuple[Floats, Floats, NDArray[np.uint32], Floats]
"""The window, the twiddles, and each bin's places and weights."""


@cache
def fft_tables(frame: int, bins: int) -> FftTables:
    """For a Hann window. Phases refer to its middle, and a full-scale sinusoid has a power of 1."""
    points = frame // 2
    stages = (points & -points).bit_length() - 1
    block, odd = 2**stages, points >> stages
    k, part, stage = np.arange(bins)[:, None], np.arange(odd), np.arange(stages)
    places, weights = [], []
    for sign in (1, -1):  # Z[k], and the conjugate of Z[−k]
        above, within = np.divmod(sign * k % points, block)
        backwards = ((within >> stage & 1) << stage[::-1]).sum(axis=1, keepdims=True)
        places.append((backwards * odd + part) * _POINT)
        parting = (-1) ** k * (1 - sign * 1j * np.exp(-2j * np.pi * k / frame)) / 2
        weights.append(parting * np.exp(-2j * np.pi * sign * part * above / odd))
    return (
        (4 / frame * np.hanning(frame + 1)[:-1]).astype(np.float32),
        np.exp(-2j * np.pi * np.arange(points // 2) / points).astype(np.complex64).view(np.float32),
        np.stack(places, axis=-1).astype(np.uint32),
        np.stack(weights, axis=-1).astype(np.complex64).view(np.float32),
    )


@njit(boundscheck=False)
def transform_frames(samples: Floats, starts: NDArray[np.int64], tables: FftTables, room: Floats) -> None:
    """Of the frames that begin at `starts`. `room` has a vector for each sample, and is for `spectrum_at`."""
    window, twiddles, _, _ = tables
    for first in range(0, len(window), WIDTH):
        transpose(samples, starts, first, room, first * WIDTH)
        for i in range(WIDTH):
            n = first + i
            store(room, n * WIDTH, load(room, n * WIDTH) * repeated(window[np.uint64(n)]))
    length, step = len(window) // 2, 2
    while length % 2 == 0:
        length //= 2
        start, apart = 0, length * _POINT
        while start < len(window) * WIDTH:
            for i in range(length):
                at = start + i * _POINT
                cos, sin = (
                    repeated(twiddles[np.uint64(i * step)]),
                    repeated(twiddles[np.uint64(i * step + 1)]),
                )
                a_re, a_im = load(room, at), load(room, at + WIDTH)
                b_re, b_im = load(room, at + apart), load(room, at + apart + WIDTH)
                store(room, at, a_re + b_re)
                store(room, at + WIDTH, a_im + b_im)
                store(room, at + apart, cos * (a_re - b_re) - sin * (a_im - b_im))
                store(room, at + apart + WIDTH, cos * (a_im - b_im) + sin * (a_re - b_re))
            start += 2 * apart
        step *= 2


@njit(forceinline=True)
def spectrum_at(k: int, tables: FftTables, room: Floats) -> tuple[Vector, Vector]:
    """The real and imaginary parts of bin `k`."""
    _, _, places, weights = tables
    re = im = repeated(0)
    for part in range(places.shape[1]):
        up, down = places[k, part, 0], places[k, part, 1]
        a_re, a_im, b_re, b_im = (
            load(room, up),
            load(room, up + WIDTH),
            load(room, down),
            load(room, down + WIDTH),
        )
        u_re, u_im = repeated(weights[k, part, 0]), repeated(weights[k, part, 1])
        v_re, v_im = repeated(weights[k, part, 2]), repeated(weights[k, part, 3])
        re = re + u_re * a_re - u_im * a_im + v_re * b_re + v_im * b_im
        im = im + u_re * a_im + u_im * a_re - v_re * b_im + v_im * b_re
    return re, im
