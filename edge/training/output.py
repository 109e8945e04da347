"""The folders that a training run writes to."""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from edge.analysis.cache import default_folder
from edge.system.errors import InputError


def claim_folder(out: Path, force: bool) -> None:
    """Fail now, and not after an hour of training."""
    out.mkdir(parents=True, exist_ok=True)
    if not force and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose another --out, or add --force")
    tempfile.TemporaryFile(dir=out).close()


@contextlib.contextmanager
def checkpoint_folder(*recipe: object) -> Iterator[Path]:
    """In the user's cache, and the same for the same recipe. It outlasts only a run that did not finish."""
    folder = default_folder() / f"training-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}"
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
