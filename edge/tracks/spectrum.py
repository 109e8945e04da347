"""Short-time spectra, with frames as the inner axis so that every butterfly vectorises."""

import numpy as np
from numba import njit

from edge.tracks.track import Floats

FRAME = 128
HOP = 48
BINS = FRAME // 2

# Frames go through the FFT two at a time, as real and imaginary part. 32 such lanes fill a
# 32 kB first-level cache.
_LANES = 32
BATCH = 2 * _LANES

_WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32) / np.float32(FRAME / 2)
_COS = np.cos(2 * np.pi * np.arange(BINS) / FRAME).astype(np.float32)
_SIN = -np.sin(2 * np.pi * np.arange(BINS) / FRAME).astype(np.float32)
_BIT_REVERSED = np.array([int(f"{n:07b}"[::-1], 2) for n in range(FRAME)])

REAL, IMAGINARY, POWER = range(3)


def empty_spectra(frames: int) -> Floats:
    """Room for `frames` spectra, shape (3, BINS, 1 + frames). Column 0 is the frame before."""
    return np.zeros((3, BINS, 1 + frames), np.float32)


def samples_needed(frames: int) -> int:
    return (frames - 1) * HOP + FRAME


@njit(cache=True, fastmath=True)
def transform(samples: Floats, spectra: Floats) -> None:
    """Fill `spectra` from `samples`; its frame count is a multiple of BATCH.

    Phases refer to the middle of the frame, and a full-scale sinusoid has a power of 1.
    """
    frames = spectra.shape[2] - 1
    for part in range(3):
        for k in range(BINS):
            spectra[part, k, 0] = spectra[part, k, frames]
    re = np.empty((FRAME, _LANES), np.float32)
    im = np.empty((FRAME, _LANES), np.float32)
    for first in range(0, frames, BATCH):
        for n in range(FRAME):
            row = _BIT_REVERSED[n ^ BINS]  # n ^ BINS turns the frame by half its length
            early = samples[first * HOP + n :]
            late = samples[(first + _LANES) * HOP + n :]
            for lane in range(_LANES):
                re[row, lane] = _WINDOW[n] * early[lane * HOP]
                im[row, lane] = _WINDOW[n] * late[lane * HOP]
        _butterflies(re, im)
        for k in range(1, BINS):
            x, y = spectra[REAL, k, 1 + first :], spectra[IMAGINARY, k, 1 + first :]
            power = spectra[POWER, k, 1 + first :]
            a, b, c, d = re[k], im[k], re[FRAME - k], im[FRAME - k]
            for lane in range(len(a)):
                x[lane] = a[lane] + c[lane]
                x[_LANES + lane] = b[lane] + d[lane]
            for lane in range(len(a)):
                y[lane] = b[lane] - d[lane]
                y[_LANES + lane] = c[lane] - a[lane]
            for lane in range(2 * len(a)):
                power[lane] = x[lane] * x[lane] + y[lane] * y[lane]


@njit(cache=True, fastmath=True)
def _butterflies(re: Floats, im: Floats) -> None:
    """Radix-2 FFT down the first axis, in place, of rows in bit-reversed order."""
    half = 1
    while half < FRAME:
        for j in range(half):
            cos, sin = _COS[j * (BINS // half)], _SIN[j * (BINS // half)]
            for top in range(j, FRAME, 2 * half):
                a, b = np.uint64(top), np.uint64(top + half)  # unsigned: no wrap-around test
                for lane in range(re.shape[1]):
                    x = cos * re[b, lane] - sin * im[b, lane]
                    y = cos * im[b, lane] + sin * re[b, lane]
                    u, v = re[a, lane], im[a, lane]
                    re[a, lane], im[a, lane] = u + x, v + y
                    re[b, lane], im[b, lane] = u - x, v - y
        half *= 2


DECIMATION = 4
TAPS = 48
_LOW_PASS = np.sinc((np.arange(TAPS) - (TAPS - 1) / 2) / DECIMATION) * np.kaiser(TAPS, 8.0)
_LOW_PASS = (_LOW_PASS / _LOW_PASS.sum()).astype(np.float32)


@njit(cache=True, fastmath=True)
def decimate(samples: Floats, out: Floats) -> None:
    """Low-pass `samples` and keep one in DECIMATION; it needs TAPS samples beyond the last."""
    for n in range(len(out)):
        recent = samples[n * DECIMATION :]
        total = np.float32(0)
        for tap in range(TAPS):
            total += _LOW_PASS[tap] * recent[tap]
        out[n] = total
