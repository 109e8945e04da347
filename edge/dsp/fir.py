"""Filtering by a short impulse response."""

from numba import njit

from edge.audio.samples import Floats
from edge.dsp.simd import WIDTH, load, repeated, store

_BLOCK = 4 * WIDTH
"""Outputs at a time, so that the sums do not wait for each other."""


@njit(cache=True)
def add_filtered(samples: Floats, taps: Floats, out: Floats) -> None:
    """out[n] += Σ taps[k] × samples[n + k]."""
    whole = len(out) // _BLOCK * _BLOCK
    for n in range(0, whole, _BLOCK):
        a, b, c, d = load(out, n), load(out, n + WIDTH), load(out, n + 2 * WIDTH), load(out, n + 3 * WIDTH)
        for k in range(len(taps)):
            tap, at = repeated(taps[k]), n + k
            a, b = a + tap * load(samples, at), b + tap * load(samples, at + WIDTH)
            c, d = c + tap * load(samples, at + 2 * WIDTH), d + tap * load(samples, at + 3 * WIDTH)
        for part, total in enumerate((a, b, c, d)):
            store(out, n + part * WIDTH, total)
    for n in range(whole, len(out)):
        for k in range(len(taps)):
            out[n] += taps[k] * samples[n + k]
