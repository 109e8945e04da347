"""Short-time spectra, with frames as the inner axis so that what follows vectorises over them."""

import numpy as np
from numba import njit

from edge.dsp.fft import fft_tables, spectrum_at, transform_frames
from edge.dsp.fir import add_filtered
from edge.dsp.simd import WIDTH, aligned, store
from edge.dsp.tracks.track import Floats

FRAME = 128
HOP = 48
BINS = FRAME // 2

BATCH = 4 * WIDTH
"""Frames in a step of the lower band."""
_TABLES = fft_tables(FRAME, BINS)
_STARTS = HOP * np.arange(WIDTH)

REAL, IMAGINARY, POWER = range(3)


def empty_spectra(frames: int) -> Floats:
    """Room for `frames` spectra, shape (3, BINS, 1 + frames). Column 0 is the frame before."""
    return np.zeros((3, BINS, 1 + frames), np.float32)


def samples_needed(frames: int) -> int:
    return (frames - 1) * HOP + FRAME


@njit(cache=True, fastmath=True)
def transform(samples: Floats, spectra: Floats) -> None:
    """Fill `spectra` from `samples`; its frame count is a multiple of BATCH."""
    frames = spectra.shape[2] - 1
    for part in range(3):
        for k in range(BINS):
            spectra[part, k, 0] = spectra[part, k, frames]
    room, part = aligned(FRAME * WIDTH), BINS * (1 + frames)
    for first in range(0, frames, WIDTH):
        transform_frames(samples[first * HOP :], _STARTS, _TABLES, room)
        for k in range(1, BINS):
            re, im = spectrum_at(k, _TABLES, room)
            at = k * (1 + frames) + 1 + first
            store(spectra, REAL * part + at, re)
            store(spectra, IMAGINARY * part + at, im)
            store(spectra, POWER * part + at, re * re + im * im)


DECIMATION = 4
TAPS = 48
_LOW_PASS = np.sinc((np.arange(TAPS) - (TAPS - 1) / 2) / DECIMATION) * np.kaiser(TAPS, 8.0)
_LOW_PASS = np.ascontiguousarray((_LOW_PASS / _LOW_PASS.sum()).reshape(-1, DECIMATION).T, np.float32)


@njit(cache=True, fastmath=True)
def decimate(samples: Floats, out: Floats) -> None:
    """Low-pass `samples` and keep one in DECIMATION; it needs TAPS samples beyond the last."""
    # One pass for each phase of the filter, whose inputs are then contiguous.
    size = len(out) + TAPS // DECIMATION
    a, b, c, d = aligned(size), aligned(size), aligned(size), aligned(size)
    for n in range(size):
        a[n], b[n], c[n], d[n] = samples[4 * n], samples[4 * n + 1], samples[4 * n + 2], samples[4 * n + 3]
    for n in range(len(out)):
        out[n] = 0
    for phase, phase_samples in enumerate((a, b, c, d)):
        add_filtered(phase_samples, _LOW_PASS[phase], out)
