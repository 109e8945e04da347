"""Any rate and channel count in; mono, DC-free samples at the pipeline's rate out."""

import numpy as np
import soxr

from edge.audio.samples import RATE_HZ, Frames, Samples

BLOCK_S = 0.5
# Float files can hold anything. This admits ones scaled as 32-bit integers, and squares safely.
_MAX_AMPLITUDE = 2.0**32


def block_frames(rate_hz: int) -> int:
    return round(rate_hz * BLOCK_S)


class Conditioner:
    """Works in fixed blocks, so that the output does not depend on how the input was chunked."""

    def __init__(self, rate_hz: int) -> None:
        self._size = block_frames(rate_hz)
        self._ramp = np.linspace(0, 1, self._size, dtype=np.float32)
        self._rest: Frames = np.empty((0, 1), np.float32)
        self._offset: np.float32 | None = None
        self._resampler = None if rate_hz == RATE_HZ else soxr.ResampleStream(rate_hz, RATE_HZ, 1)

    def push(self, frames: Frames) -> list[Samples]:
        """One array for each block that `frames` completes."""
        if len(self._rest):
            frames = np.concatenate([self._rest, frames])
        whole = len(frames) - len(frames) % self._size
        self._rest = frames[whole:].copy()
        return [
            self._condition(frames[at : at + self._size], last=False) for at in range(0, whole, self._size)
        ]

    def flush(self) -> list[Samples]:
        samples = self._condition(self._rest, last=True)
        self._rest, self._offset = self._rest[:0], None
        if self._resampler:
            self._resampler.clear()
        return [samples] if len(samples) else []

    def _condition(self, frames: Frames, last: bool) -> Samples:
        samples = self._without_dc(_mix_down(frames)) if len(frames) else np.empty(0, np.float32)
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last)
        return samples

    def _without_dc(self, block: Samples) -> Samples:
        if not (block.max() <= _MAX_AMPLITUDE and block.min() >= -_MAX_AMPLITUDE):
            block = np.where(np.abs(block) <= _MAX_AMPLITUDE, block, np.float32(0))
        # Measured from the first sample, a constant input has an exact mean and leaves exact zeros.
        mean = block[0] + (block - block[0]).sum() / np.float32(len(block))
        previous = mean if self._offset is None else self._offset
        self._offset = mean
        # The offset glides from one block's mean to the next, since a step would be a click.
        samples: Samples = self._ramp[: len(block)] * (previous - mean)
        samples += block
        samples -= previous
        return samples


def _mix_down(frames: Frames) -> Samples:
    # Column by column: numpy's mean over a short last axis is many times slower.
    first, *others = frames.T
    if not others:
        return frames[:, 0]
    mix: Samples = sum(others, first) * np.float32(1 / frames.shape[1])
    # Two channels wired in opposite polarity would cancel.
    opposed = len(others) == 1 and 8 * np.ptp(mix[::17]) < np.ptp(first[::17])
    return frames[:, 0] if opposed else mix
