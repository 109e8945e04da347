"""The audio that every listener hears."""

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 24_000

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

Samples = Floats
"""Mono audio, shape (n,), full scale at ±1."""

Frames = Floats
"""Audio as a device or file gives it, shape (n, channels)."""
