"""The recordings that a command line names."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from edge.audio.search import files_under, may_be_audio
from edge.system.errors import InputError

SURVEY_INDEX = ".survey.json"
"""Marks a folder that `analyze -o` wrote. Its clips are not recordings."""


def expand(paths: Iterable[str], on_other: Callable[[Path], None] = lambda path: None) -> list[str]:
    """Each folder is replaced by its recordings, spelt from the folder as it was given.

    `on_other` gets each file that is not audio.
    """
    files: list[str] = []
    holds_survey = cache(lambda folder: os.path.exists(folder / SURVEY_INDEX))  # noqa: PTH110
    for given in paths:
        folder, before = Path(given), len(files)
        if not os.path.isdir(given):  # noqa: PTH112
            files.append(given)
            continue
        for file in files_under(folder):
            inside = file.relative_to(folder)
            if inside.parent.name == "clips" and holds_survey(file.parent.parent):
                continue
            if may_be_audio(file):
                files.append(os.path.join(given, inside))  # noqa: PTH118
            else:
                on_other(file)
        if len(files) == before:
            raise InputError(f"{given} holds no audio files")
    return files
