"""Which clips an evaluation uses."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edge.datasets.clips import TEST, Clip
from edge.datasets.read import read_dataset
from edge.datasets.splits import for_testing
from edge.system.errors import InputError

log = logging.getLogger(__name__)


def select_clips(
    datasets: Sequence[Path], backgrounds: Sequence[Path], skipped: Sequence[str], test_only: bool
) -> tuple[list[Clip], list[Clip]]:
    """The bird clips and the background clips, without the `skipped` labels."""
    read = {path: read_dataset(path) for path in (*datasets, *backgrounds)}
    labels = {clip.label for clips in read.values() for clip in clips}
    if missing := sorted(set(skipped) - labels):
        raise InputError(f"--skip: no clip has the label {missing[0]!r}; spell it as the dataset does")
    if test_only:
        for path in datasets:
            _warn_of_shared_sources(path, read[path])
        read = {path: for_testing(clips) for path, clips in read.items()}

    def of(paths: Sequence[Path]) -> list[Clip]:
        return [clip for path in paths for clip in read[path] if clip.label not in skipped]

    if not of(list(read)):
        raise InputError("--skip leaves no clip to evaluate on")
    return of(datasets), of(backgrounds)


def _warn_of_shared_sources(path: Path, clips: Sequence[Clip]) -> None:
    trained = {clip.group for clip in clips if clip.split != TEST}
    if shared := {clip.group for clip in clips if clip.split == TEST} & trained:
        log.warning(
            "%s: %d groups are in both train and test, which may flatter the model", path, len(shared)
        )
