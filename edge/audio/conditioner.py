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
        self._block = np.empty(block_frames(rate_hz), np.float32)
        self._ramp = np.linspace(0, 1, len(self._block), dtype=np.float32)
        self._filled = 0
        self._offset: np.float32 | None = None
        self._resampler = None if rate_hz == RATE_HZ else soxr.ResampleStream(rate_hz, RATE_HZ, 1)

    def push(self, frames: Frames) -> list[Samples]:
        """One array for each block that `frames` completes."""
        blocks = []
        while len(frames):
            room = self._block[self._filled : self._filled + len(frames)]
            _mix_down(frames[: len(room)], room)
            frames = frames[len(room) :]
            self._filled += len(room)
            if self._filled == len(self._block):
                blocks.append(self._finish_block(last=False))
        return blocks

    def flush(self) -> list[Samples]:
        samples = self._finish_block(last=True)
        self._offset = None
        if self._resampler:
            self._resampler.clear()
        return [samples] if len(samples) else []

    def _finish_block(self, last: bool) -> Samples:
        block = self._block[: self._filled]
        self._filled = 0
        samples = self._without_dc(block) if len(block) else block.copy()
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last)
        return samples

    def _without_dc(self, block: Samples) -> Samples:
        if not (block.max() <= _MAX_AMPLITUDE and block.min() >= -_MAX_AMPLITUDE):
            block[~(np.abs(block) <= _MAX_AMPLITUDE)] = 0
        # Measured from the first sample, a constant input has an exact mean and leaves exact zeros.
        mean = block[0] + (block - block[0]).sum() / np.float32(len(block))
        previous = mean if self._offset is None else self._offset
        self._offset = mean
        # The offset glides from one block's mean to the next, since a step would be a click.
        samples: Samples = self._ramp[: len(block)] * (previous - mean)
        samples += block
        samples -= previous
        return samples


def _mix_down(frames: Frames, out: Samples) -> None:
    # Column by column: numpy's mean over a short last axis is many times slower.
    out[:] = frames[:, 0]
    channels = frames.shape[1]
    if channels > 1:
        for channel in range(1, channels):
            out += frames[:, channel]
        out *= 1 / channels
