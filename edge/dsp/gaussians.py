"""Diagonal Gaussians, `WIDTH` at a time. Each has its means, its half precisions and its log constant."""

import numpy as np
from numba import njit

from edge.audio.samples import Floats
from edge.dsp.simd import WIDTH, Vector, aligned, load, repeated


def in_lanes(table: Floats) -> Floats:
    """From (models, …, parameters) to (blocks, …, parameters × WIDTH)."""
    table = np.pad(table, [(0, -len(table) % WIDTH)] + [(0, 0)] * (table.ndim - 1))
    blocks = np.moveaxis(table.reshape(-1, WIDTH, *table.shape[1:]), 1, -1)
    packed = aligned(blocks.size).reshape(blocks.shape)
    packed[:] = blocks
    return packed.reshape(*blocks.shape[:-2], -1)


@njit(forceinline=True)
def log_density(point: Floats | tuple[float, ...], table: Floats, at: int) -> Vector:
    """Under the block of Gaussians that begins at that flat index."""
    fit = load(table, at + 2 * len(point) * WIDTH)
    for d in range(len(point)):
        error = repeated(point[d]) - load(table, at + d * WIDTH)
        fit = fit - error * error * load(table, at + (len(point) + d) * WIDTH)
    return fit
