"""Train the HMMs of a set of species, or add one to a set."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.settings import Scheme
from edge.detectors.species.hmm.stage import TrackScorer
from edge.detectors.species.hmm.utterances import Utterance
from edge.system.errors import InputError
from edge.system.progress import track
from edge.training.hmm.clustering import FEWEST_NOTES
from edge.training.hmm.recordings import Recording
from edge.training.hmm.schemes import (
    NOT_A_BIRD,
    Heard,
    choose_scheme,
    with_impostor_statistics,
    with_outlier_compensation,
)
from edge.training.hmm.species import train_species

FOLDS = 3


def fit_hmms(recordings: Sequence[Recording], scheme: Scheme | None = None, jobs: int = 2) -> HmmSet:
    """Train on all the recordings, with no validation. The labels come out sorted."""
    by_label = defaultdict(list)
    for recording in recordings:
        by_label[recording.label].append(recording)
    if not by_label:
        raise InputError("there are no recordings to train on")
    labels = tuple(sorted(by_label))
    # Threads will do: the kernels release the GIL, and processes would have to copy every track.
    workers = Parallel(jobs, prefer="threads", return_as="generator")
    with threadpool_limits(1):
        models = workers(delayed(train_species)(by_label[label]) for label in labels)
        return HmmSet(labels, tuple(track(models, "Training HMMs", len(labels))), scheme or Scheme())


def train_hmms(
    recordings: Sequence[Recording],
    impostors: Sequence[Recording] = (),
    jobs: int = 2,
    scheme: Scheme | None = None,
) -> HmmSet:
    """Train on all the recordings, and fit the scoring by cross-validation over their groups.

    `impostors` hold no bird, and fit the outlier compensation. Without a `scheme`, the best is chosen.
    """
    hmms = fit_hmms(recordings, scheme, jobs)
    heard = cross_validate(recordings, impostors, jobs)
    if heard is None:
        return hmms
    species = with_impostor_statistics(hmms.species, heard)
    scheme = with_outlier_compensation(scheme or choose_scheme(species, heard), species, heard)
    return replace(hmms, species=species, scheme=scheme)


def add_species(hmms: HmmSet, recordings: Sequence[Recording]) -> HmmSet:
    """Train one more species, or one of the set anew. The others stay as they are."""
    labels = {recording.label for recording in recordings}
    if len(labels) != 1:
        raise InputError(f"give the recordings of one species to add, not of {len(labels)}")
    model = replace(
        train_species(recordings),
        impostor_mean=fmean(model.impostor_mean for model in hmms.species),
        impostor_spread=fmean(model.impostor_spread for model in hmms.species),
    )
    models = dict(zip(hmms.labels, hmms.species, strict=True)) | {labels.pop(): model}
    return replace(hmms, labels=tuple(models), species=tuple(models.values()))


def cross_validate(
    recordings: Sequence[Recording], impostors: Sequence[Recording] = (), jobs: int = 2
) -> Heard | None:
    """Each recording as heard by HMMs trained without its group; None if no group can be spared."""
    starts, truth = [], []
    rows: list[Utterance] = []
    for fold, held in enumerate(_folds(recordings)):
        if not held:
            continue
        hmms = fit_hmms([recording for recording in recordings if recording.group not in held], jobs=jobs)
        scorer = TrackScorer(hmms)
        trials = [(r, hmms.labels.index(r.label)) for r in recordings if r.group in held]
        for recording, label in trials + [(r, NOT_A_BIRD) for r in impostors[fold::FOLDS]]:
            if utterances := scorer.push(recording.tracks) + scorer.flush():
                starts.append(len(rows))
                truth.append(label)
                rows += utterances
    if set(truth) <= {NOT_A_BIRD}:
        return None
    logliks, trust = np.array([row.pooled_logliks for row in rows]), np.array([[row.trust] for row in rows])
    return Heard(logliks, trust, np.array(starts), np.array(truth))


def _folds(recordings: Sequence[Recording]) -> list[set[str]]:
    """Deal the groups out in turn, keeping back any that a species could not be trained without."""
    notes: dict[str, Counter[str]] = defaultdict(Counter)
    for recording in sorted(recordings, key=lambda recording: (recording.label, recording.group)):
        notes[recording.group][recording.label] += sum(map(len, recording.utterances))
    left = [sum(notes.values(), Counter[str]()) for _ in range(FOLDS)]
    folds: list[set[str]] = [set() for _ in range(FOLDS)]
    for turn, (group, counts) in enumerate(notes.items()):
        fold = turn % FOLDS
        if all(left[fold][label] - count >= FEWEST_NOTES for label, count in counts.items()):
            folds[fold].add(group)
            left[fold].subtract(counts)
    return folds
