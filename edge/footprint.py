"""Keeping a node small enough for a 512 MB board, for months."""

import contextlib
import ctypes
import gc
from collections.abc import Iterator
from typing import Any

from numba.core.caching import Cache
from numba.core.runtime.nrt import rtsys


@contextlib.contextmanager
def starting_up() -> Iterator[None]:
    """For loading and warming the models."""
    _load_kernels_without_the_compiler()
    yield
    give_back_memory()
    # What start-up made stays for good, so the collector need never look at it again, even at exit.
    gc.freeze()


def _load_kernels_without_the_compiler() -> None:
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
