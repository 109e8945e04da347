"""What a listener makes of recordings and of mixes of them: a score for every species, and its incidents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edge.analysis.scorer import Detector, EvidenceTable, Waveform
from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.datasets.clips import Clip
from edge.evaluation.scorer import score_clips
from edge.evaluation.species.det import Flags
from edge.evaluation.species.field import truth_of
from edge.pipeline.rules import default_rule
from edge.system.errors import InputError

Mix = Sequence[Clip]
"""Clips that sound at once. One alone is the clip as it is."""

MIX_S = 20


def load_mix(clips: Mix) -> Samples:
    """The clips are made equally loud, and the shorter ones repeat, so that the birds overlap."""
    parts = [clip.load()[: MIX_S * RATE_HZ] for clip in clips]
    length = max(map(len, parts))
    total = np.sum([np.resize(part, length) / (part.std() + 1e-12) for part in parts], axis=0)
    return np.asarray(0.5 * total / (np.abs(total).max() + 1e-12), np.float32)


def random_mixes(clips: Sequence[Clip], size: int, count: int) -> list[Mix]:
    """`count` mixes, each of `size` different species."""
    if len({clip.label for clip in clips}) < size:
        raise InputError(f"mixes of {size} need test clips of {size} species that the model knows")
    rng, mixes = np.random.default_rng([0, size]), list[Mix]()
    for _ in range(count):
        by_label: dict[str, Clip] = {}
        for index in rng.permutation(len(clips)):
            by_label.setdefault(clips[index].label, clips[index])
        mixes.append(list(by_label.values())[:size])
    return mixes


@dataclass(frozen=True, eq=False)
class SpeciesScores:
    """Matrices are (recordings, labels). The scores are those of `analyze --scores`."""

    truth: Flags
    logits: Floats
    hmm_scores: Floats
    incidents: NDArray[np.intp]
    seconds: NDArray[np.float64]
    tables: Sequence[EvidenceTable]


def score_mixes(detector: Detector, thresholds: Mapping[str, float], mixes: Sequence[Mix]) -> SpeciesScores:
    """Hear each mix as a stream of its own, with default rules. `thresholds` gives the matrices' labels."""
    labels = list(thresholds)
    rules = {label: default_rule("species", threshold) for label, threshold in thresholds.items()}
    scored = score_clips(detector, [m[0] if len(m) == 1 else Waveform(partial(load_mix, m)) for m in mixes])
    tables = [each.evidence for each in scored]
    own = {label: column for column, label in enumerate(tables[0].labels)}
    columns = [own.get(label, -1) for label in labels]
    incidents = np.zeros((len(mixes), len(labels)), np.intp)
    for row, table in zip(incidents, tables, strict=True):
        np.add.at(row, [labels.index(d.label) for d in table.detections(rules) if d.phase == "start"], 1)
    return SpeciesScores(
        np.array([truth_of(mix, labels).any(axis=0) for mix in mixes]),
        np.array([np.append(table.scores, -np.inf)[columns] for table in tables]),
        np.array([np.append(table.hmm_scores, -np.inf)[columns] for table in tables]),
        incidents,
        np.array([each.seconds for each in scored]),
        tables,
    )


def among_the_best(scores: Floats, truth: Flags) -> Flags:
    """The true species that are among the best k of a recording with k. A tie counts against."""
    rivals = np.sort(np.pad(scores, ((0, 0), (1, 0)), constant_values=-np.inf))
    return np.asarray(truth & (scores > rivals[np.arange(len(truth)), -1 - truth.sum(1)][:, None]))
