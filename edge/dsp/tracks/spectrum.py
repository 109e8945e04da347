"""Short-time spectra, with frames as the inner axis so that every butterfly vectorises."""

import numpy as np
from numba import njit

from edge.audio.samples import Floats
from edge.dsp.fir import add_filtered

FRAME = 128
HOP = 48
BINS = FRAME // 2

# Frames go through the FFT two at a time, as real and imaginary part.
_LANES = 32
BATCH = 2 * _LANES
_HOPS = BATCH + FRAME // HOP  # that a batch touches
_STAGES = 7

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
    # Flat, with a row for each sample of the frame: _LANES real parts, then _LANES imaginary ones.
    rows = np.empty(FRAME * BATCH, np.float32)
    spare = np.empty_like(rows)
    for first in range(0, frames, BATCH):
        _window(samples[first * HOP :], spare, rows)
        for stage in range(_STAGES):
            _butterflies(rows, spare, stage)
            rows, spare = spare, rows
        for k in range(1, BINS):
            up, down = rows[_BIT_REVERSED[k] * BATCH :], rows[_BIT_REVERSED[FRAME - k] * BATCH :]
            x, y = spectra[REAL, k, 1 + first :], spectra[IMAGINARY, k, 1 + first :]
            power = spectra[POWER, k, 1 + first :]
            for lane in range(_LANES):
                x[lane] = up[lane] + down[lane]
                x[_LANES + lane] = up[_LANES + lane] + down[_LANES + lane]
            for lane in range(_LANES):
                y[lane] = up[_LANES + lane] - down[_LANES + lane]
                y[_LANES + lane] = down[lane] - up[lane]
            for lane in range(BATCH):
                power[lane] = x[lane] * x[lane] + y[lane] * y[lane]


@njit(cache=True, fastmath=True)
def _window(samples: Floats, by_phase: Floats, rows: Floats) -> None:
    """Window BATCH frames, each turned by half its length."""
    for hop in range(_HOPS):
        for phase in range(HOP if hop < _HOPS - 1 else FRAME % HOP):
            by_phase[phase * _HOPS + hop] = samples[hop * HOP + phase]
    for n in range(FRAME):
        source, row = np.uint64(n % HOP * _HOPS + n // HOP), np.uint64((n ^ BINS) * BATCH)
        for lane in range(np.uint64(BATCH)):  # unsigned indices are spared the test for wrap-around
            rows[row + lane] = _WINDOW[n] * by_phase[source + lane]


@njit(cache=True, fastmath=True)
def _butterflies(rows: Floats, out: Floats, stage: int) -> None:
    """One stage of Pease's FFT, which has the same strides in all. The last leaves bit-reversed order."""
    for i in range(BINS):
        cos, sin = _COS[i >> stage << stage], _SIN[i >> stage << stage]
        for lane in range(_LANES):
            a, b, to = i * BATCH + lane, (i + BINS) * BATCH + lane, 2 * i * BATCH + lane
            a_re, a_im, b_re, b_im = rows[a], rows[a + _LANES], rows[b], rows[b + _LANES]
            out[to], out[to + _LANES] = a_re + b_re, a_im + b_im
            out[to + BATCH] = cos * (a_re - b_re) - sin * (a_im - b_im)
            out[to + BATCH + _LANES] = cos * (a_im - b_im) + sin * (a_re - b_re)


DECIMATION = 4
TAPS = 48
_LOW_PASS = np.sinc((np.arange(TAPS) - (TAPS - 1) / 2) / DECIMATION) * np.kaiser(TAPS, 8.0)
_LOW_PASS = np.ascontiguousarray((_LOW_PASS / _LOW_PASS.sum()).reshape(-1, DECIMATION).T, np.float32)


@njit(cache=True, fastmath=True)
def decimate(samples: Floats, out: Floats) -> None:
    """Low-pass `samples` and keep one in DECIMATION; it needs TAPS samples beyond the last."""
    # One pass for each phase of the filter, whose inputs are then contiguous.
    phases = np.empty((DECIMATION, len(out) + TAPS // DECIMATION), np.float32)
    for n in range(phases.shape[1]):
        for phase in range(DECIMATION):
            phases[phase, n] = samples[n * DECIMATION + phase]
    for n in range(len(out)):
        out[n] = 0
    for phase in range(DECIMATION):
        add_filtered(phases[phase], _LOW_PASS[phase], out)
