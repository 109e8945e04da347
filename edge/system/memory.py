"""Keeping a node small enough for a 512 MB board, for months."""

import ctypes
import gc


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
