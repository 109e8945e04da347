"""What must be settled before numpy and numba load, in the commands that listen."""

import os

import click


def keep_blas_to_one_thread() -> None:
    """A listener's matrices are small: more threads would only spin, and drain the battery."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def prepare_to_listen(ctx: click.Context) -> None:
    from edge.system import kernel_cache

    keep_blas_to_one_thread()
    ctx.with_resource(kernel_cache.made_safe())
