"""Filtering by a short impulse response. NumPy's convolution calls BLAS for each sample, which is slow."""

from numba import njit

from edge.audio.samples import Floats

_BLOCK = 1024


@njit(cache=True, fastmath=True)
def add_filtered(samples: Floats, taps: Floats, out: Floats) -> None:
    """out[n] += Σ taps[k] × samples[n + k]."""
    if len(taps) % 4 or len(samples) < len(out) + len(taps) - 1:
        raise ValueError("taps must come in fours, and reach no further than the samples")
    for first in range(0, len(out), _BLOCK):
        sums = out[first : first + _BLOCK]
        for k in range(0, len(taps), 4):
            a, b, c, d = taps[k], taps[k + 1], taps[k + 2], taps[k + 3]
            x = samples[first + k :]
            for n in range(len(sums)):
                sums[n] += a * x[n] + b * x[n + 1] + c * x[n + 2] + d * x[n + 3]
