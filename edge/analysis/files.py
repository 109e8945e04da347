"""The recordings that a command line names."""

import os
from collections.abc import Iterable
from pathlib import Path

from edge.audio.files import recordings_under
from edge.system.errors import InputError


def expand(paths: Iterable[str]) -> list[str]:
    """Each folder is replaced by its recordings, spelt from the folder as it was given."""
    files = []
    for given in paths:
        path = Path(given)
        if not path.is_dir():
            files.append(given)
        elif found := recordings_under(path):
            files += [os.path.join(given, file.relative_to(path)) for file in found]  # noqa: PTH118
        else:
            raise InputError(f"{given} holds no audio files")
    return files
