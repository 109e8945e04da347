"""Datasets, joined under one set of labels and split by source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge.datasets.clips import Clip
from edge.datasets.read import read_dataset
from edge.datasets.splits import for_training, hold_out
from edge.datasets.table import column_name
from edge.datasets.taxonomy import BACKGROUND, label_of
from edge.system.errors import InputError

MAX_LABELS = 500


@dataclass(frozen=True)
class Corpus:
    fit: list[Clip]
    validation: list[Clip]

    @property
    def labels(self) -> list[str]:
        return sorted({clip.label for clip in self.fit} - {BACKGROUND})


def gather(
    datasets: Sequence[Path],
    relabelled: Sequence[tuple[str, Path]],
    merge: bool,
    validation_share: float,
    seed: int,
) -> Corpus:
    """Every clip of a `relabelled` dataset takes the label that is given with it.

    Labels are spelt as the forest classes are. With `merge`, several may become one class, as ESC-50's
    crickets and insects do.
    """
    clips = [clip for path in datasets for clip in read_dataset(path)]
    names = {column_name(clip.label) for clip in clips}
    meanings = Counter(map(label_of, names))
    spelling = {name: label_of(name) if merge or meanings[label_of(name)] == 1 else name for name in names}
    clips = [replace(clip, label=spelling[column_name(clip.label)]) for clip in clips]
    for label, path in relabelled:
        clips += [replace(clip, label=label_of(label)) for clip in read_dataset(path)]
    clips = for_training(clips)
    if not clips:
        raise InputError("there is nothing to train on: give a dataset with clips that are not marked test")
    for clip in clips:
        if not 0 < len(clip.label) <= 100:
            raise InputError(f"{clip.path}: a label needs 1 to 100 letters or digits; rename its class")
    corpus = Corpus(*hold_out(clips, validation_share, seed))
    if len(corpus.labels) > MAX_LABELS:
        raise InputError(f"{len(corpus.labels)} labels are too many; a model holds up to {MAX_LABELS}")
    return corpus
