"""What must be settled before numpy and numba load, in the commands that listen."""

import os
import tempfile
from pathlib import Path

import click


def keep_blas_to_one_thread() -> None:
    """A listener's matrices are small: more threads would only spin, and drain the battery."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def prepare_to_listen(ctx: click.Context) -> None:
    keep_blas_to_one_thread()
    # numba raises if it can cache nowhere, as on a card that has turned read-only.
    places = [Path(__file__).parent, Path(os.environ.get("HOME", "/"))]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        places += [Path(chosen), Path(chosen).parent]
    if not any(os.access(place, os.W_OK) for place in places):
        os.environ["NUMBA_CACHE_DIR"] = ctx.with_resource(tempfile.TemporaryDirectory(dir="/dev/shm"))
