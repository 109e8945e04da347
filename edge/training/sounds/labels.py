"""Datasets, joined under one set of labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge.datasets.clips import Clip
from edge.datasets.table import column_name
from edge.datasets.taxonomy import label_of
from edge.system.errors import InputError
from edge.training.corpus import Corpus, read_corpus
from edge.training.sounds.sources import FIELD, RELABELLED

MAX_LABELS = 500

_CLOSE = "close"


def gather(
    datasets: Sequence[Path],
    field: Sequence[Path],
    relabelled: Sequence[tuple[str, Path]],
    merge: bool,
    ignore: Sequence[str] = (),
) -> Corpus:
    """Every clip of a `relabelled` dataset takes the label that is given with it.

    Labels are spelt as the forest classes are. With `merge`, several may become one class, as ESC-50's
    crickets and insects do.
    """
    renamed = [(RELABELLED + label_of(label), path) for label, path in relabelled]
    sources = [*((_CLOSE, path) for path in datasets), *((FIELD, path) for path in field), *renamed]
    corpus = read_corpus(sources, ignore, unlabelled=[role for role, _ in renamed])
    meanings = Counter(map(label_of, set(map(column_name, corpus.labels(_CLOSE, FIELD)))))

    def spelt(clip: Clip, role: str) -> Clip:
        name = column_name(clip.label)
        label = label_of(name) if merge or meanings[label_of(name)] == 1 else name
        if not (label := role.removeprefix(RELABELLED) if role.startswith(RELABELLED) else label):
            raise InputError(f"{clip.path}: a label needs letters or digits; rename its class")
        return replace(clip, label=label)

    corpus = corpus.edited(spelt)
    if len(corpus.labels()) > MAX_LABELS:
        raise InputError(f"{len(corpus.labels())} labels are too many; a model holds up to {MAX_LABELS}")
    return corpus
