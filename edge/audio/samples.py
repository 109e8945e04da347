"""The audio that every listener hears."""

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 24_000

Samples = NDArray[np.float32]
"""Mono audio, shape (n,), full scale at ±1."""

Frames = NDArray[np.float32]
"""Audio as a device or file gives it, shape (n, channels)."""
