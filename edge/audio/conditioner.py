"""Any rate and channel count in; mono, DC-free samples at the pipeline's rate out."""

import math

import numba
import numpy as np
import soxr

from edge.audio.samples import RATE_HZ, Frames, Samples

BLOCK_S = 0.5
# Float files can hold anything. This admits ones scaled as 32-bit integers, and squares safely.
_MAX_AMPLITUDE = 2.0**32
_OPPOSED_POWER_RATIO = 64
# Sums may be reordered, so that they vectorise. Full fastmath would assume that there is no NaN.
_REORDER = {"reassoc", "nsz"}


def block_frames(rate_hz: int) -> int:
    return round(rate_hz * BLOCK_S)


def interleaved_of(frames: Frames) -> Samples:
    """Always read-only, as a microphone's are, since numba would compile again for a writable array."""
    interleaved = frames.astype(np.float32, copy=False).ravel()
    interleaved.setflags(write=False)
    return interleaved


class Conditioner:
    """Works in fixed blocks, so that the output does not depend on how the input was chunked."""

    def __init__(self, rate_hz: int) -> None:
        self._size = block_frames(rate_hz)
        self._rest: Frames = np.empty((0, 1), np.float32)
        self._offset = math.nan
        self._resampler = None if rate_hz == RATE_HZ else soxr.ResampleStream(rate_hz, RATE_HZ, 1)

    def push(self, frames: Frames) -> list[Samples]:
        """One array for each block that `frames` completes."""
        if len(self._rest):
            frames = np.concatenate([self._rest, frames])
        whole = len(frames) - len(frames) % self._size
        self._rest = frames[whole:].copy()
        return [self._condition(frames[at : at + self._size], False) for at in range(0, whole, self._size)]

    def flush(self) -> list[Samples]:
        samples = self._condition(self._rest, last=True)
        self._rest, self._offset = self._rest[:0], math.nan
        if self._resampler:
            self._resampler.clear()
        return [samples] if len(samples) else []

    def _condition(self, frames: Frames, last: bool) -> Samples:
        samples = np.empty(len(frames), np.float32)
        if len(frames):
            self._offset = _mono_without_dc(interleaved_of(frames), self._offset, samples)
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last)
        return samples


@numba.njit(cache=True, fastmath=_REORDER)
def _mono_without_dc(interleaved: Samples, last_mean: float, out: Samples) -> float:
    """Fills `out`, and returns the block's mean."""
    _mix_down(interleaved, out)
    # Measured from the first sample, a constant input has an exact mean and leaves exact zeros.
    first, total = out[0], np.float32(0)
    for i in range(len(out)):
        total += out[i] - first
    mean = np.float32(first + total / len(out))
    # The offset glides from one block's mean to the next, since a step would be a click.
    offset = mean if math.isnan(last_mean) else np.float32(last_mean)
    slope = np.float32((mean - offset) / len(out))
    for i in range(len(out)):
        out[i] -= offset + slope * np.float32(np.int32(i))
    return float(mean)


@numba.njit(cache=True)
def _mix_down(interleaved: Samples, out: Samples) -> None:
    # One and two channels have loops of their own, since only a fixed stride vectorises.
    channels = len(interleaved) // len(out)
    if channels == 1:
        for i in range(len(out)):
            out[i] = _sane(interleaved[i])
    elif channels == 2:
        sign = np.float32(-1 if _opposed(interleaved) else 1)
        for i in range(len(out)):
            out[i] = np.float32(0.5) * (_sane(interleaved[2 * i]) + sign * _sane(interleaved[2 * i + 1]))
    else:
        for i in range(len(out)):
            total = np.float32(0)
            for channel in range(channels):
                total += _sane(interleaved[channels * i + channel])
            out[i] = total / np.float32(channels)


@numba.njit(cache=True)
def _opposed(stereo: Samples) -> bool:
    """Whether the channels are wired in opposite polarity, so that adding them would cancel."""
    added = subtracted = 0.0
    for i in range(0, len(stereo) - 1, 62):
        left = float(_sane(stereo[i]) - _sane(stereo[0]))
        right = float(_sane(stereo[i + 1]) - _sane(stereo[1]))
        added += (left + right) ** 2
        subtracted += (left - right) ** 2
    return subtracted > _OPPOSED_POWER_RATIO * added


@numba.njit(cache=True)
def _sane(value: np.float32) -> np.float32:
    return value if abs(value) <= np.float32(_MAX_AMPLITUDE) else np.float32(0)
