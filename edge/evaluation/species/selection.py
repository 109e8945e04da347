"""Which clips an evaluation uses."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edge.datasets.clips import TEST, Clip
from edge.datasets.read import read_dataset
from edge.datasets.splits import for_testing
from edge.system.errors import InputError

log = logging.getLogger(__name__)


def select_clips(paths: Sequence[Path], skipped: Sequence[str], test_only: bool) -> dict[Path, list[Clip]]:
    """Each dataset's labelled clips, without the `skipped` labels."""
    datasets = {path: read_dataset(path) for path in paths}
    if missing := sorted(set(skipped) - {clip.label for clips in datasets.values() for clip in clips}):
        raise InputError(f"--skip: no clip has the label {missing[0]!r}; spell it as the dataset does")
    for path, clips in datasets.items():
        tested = for_testing(clips) if test_only else clips
        trained = {clip.group for clip in clips if clip.split != TEST}
        if test_only and (shared := {clip.group for clip in tested if clip.split == TEST} & trained):
            log.warning("%s: %d groups are in both train and test, which may flatter it", path, len(shared))
        datasets[path] = [clip for clip in tested if clip.label not in ("", *skipped)]
    if not any(datasets.values()):
        raise InputError("--skip leaves no clip to evaluate on")
    return datasets
