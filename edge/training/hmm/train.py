"""Train the HMMs of a set of species, or add one to a set."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.settings import Scheme
from edge.detectors.species.hmm.stage import TrackScorer
from edge.system.workers import on_all_cores
from edge.training.hmm.recordings import TrackedClip
from edge.training.hmm.schemes import (
    NOT_A_BIRD,
    Likelihoods,
    choose_scheme,
    with_impostor_statistics,
    with_outlier_compensation,
)
from edge.training.hmm.species import train_species


def fit_hmms(recordings: Sequence[TrackedClip], jobs: int | None = None) -> HmmSet:
    """With the default scoring. The labels come out sorted."""
    labels = sorted({recording.label for recording in recordings})
    each_species = [
        [TrackedClip(label, r.group, r.tracks) for r in recordings if r.label == label] for label in labels
    ]
    return HmmSet(tuple(labels), tuple(on_all_cores(train_species, each_species, "Training HMMs", jobs)))


def with_fitted_scoring(
    hmms: HmmSet, birds: Sequence[TrackedClip], impostors: Sequence[TrackedClip], scheme: Scheme | None = None
) -> HmmSet:
    """Fitted on `birds` that the HMMs never heard, and on sounds that are none of theirs.

    Without a `scheme`, the best is chosen.
    """
    scorer = TrackScorer(hmms)
    truths = [hmms.labels.index(bird.label) for bird in birds] + [NOT_A_BIRD] * len(impostors)
    trials = [
        (truth, utterances)
        for truth, recording in zip(truths, [*birds, *impostors], strict=True)
        if (utterances := scorer.push(recording.tracks) + scorer.flush())
    ]
    if all(truth == NOT_A_BIRD for truth, _ in trials):
        return replace(hmms, scheme=scheme or Scheme())
    rows = [utterance for _, utterances in trials for utterance in utterances]
    likelihoods = Likelihoods(
        np.array([row.pooled_logliks for row in rows]),
        np.array([[row.trust] for row in rows]),
        np.cumsum([0, *(len(utterances) for _, utterances in trials[:-1])]),
        np.array([truth for truth, _ in trials]),
    )
    species = with_impostor_statistics(hmms.species, likelihoods)
    scheme = with_outlier_compensation(scheme or choose_scheme(species, likelihoods), species, likelihoods)
    return replace(hmms, species=species, scheme=scheme)


def add_species(hmms: HmmSet, recordings: Sequence[TrackedClip]) -> HmmSet:
    """Train the one species of these recordings, anew if the set has it. The others stay as they are."""
    model = replace(
        train_species(recordings),
        impostor_mean=fmean(model.impostor_mean for model in hmms.species),
        impostor_spread=fmean(model.impostor_spread for model in hmms.species),
    )
    models = dict(zip(hmms.labels, hmms.species, strict=True)) | {recordings[0].label: model}
    return replace(hmms, labels=tuple(models), species=tuple(models.values()))
