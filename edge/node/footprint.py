"""Keeping a node small enough for a 512 MB board, for months."""

import ctypes
import gc
from typing import Any

from numba.core.caching import Cache
from numba.core.runtime.nrt import rtsys


def load_kernels_without_the_compiler() -> None:
    """numba imports its whole compiler before it reads a cached kernel, which needs only the runtime.

    That costs 8 MB and a sixth of the start-up. A kernel that is not cached still compiles. This reaches
    into numba, which is why pyproject.toml has an upper bound on it.
    """

    def load_overload(cache: Any, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return cache._load_overload(signature, context)

    Cache.load_overload = load_overload  # type: ignore[method-assign]


def give_back_memory() -> None:
    """Python's free lists and the C heap otherwise keep their high-water marks."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
