"""Keeping a node small enough for a 512 MB board, for months."""

import contextlib
import ctypes
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused(then_freeze: bool = False) -> Iterator[None]:
    """For imports and loading, which make objects by the hundred thousand and little garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
        if then_freeze:
            gc.freeze()
    finally:
        if was_on:
            gc.enable()


def freeze_start_up() -> None:
    """For once the models are warm."""
    give_back_memory()
    # What start-up made stays for good, so the collector need never look at it again, even at exit.
    gc.freeze()


def give_back_memory() -> None:
    """Python's free lists and the C heap otherwise keep their high-water marks."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
