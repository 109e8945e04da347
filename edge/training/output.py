"""The folder that a training run writes its bundle to."""

import tempfile
from pathlib import Path

from edge.system.errors import InputError


def claim_folder(out: Path, force: bool) -> None:
    """Fail now, and not after an hour of training."""
    out.mkdir(parents=True, exist_ok=True)
    if not force and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose another --out, or add --force")
    tempfile.TemporaryFile(dir=out).close()
