"""The experiments of Jančovič and Köküer, section III, on any dataset.

Every recording is split two to one in time, so the same bird is heard in training and test. That
flatters the method; it is here to compare with the paper, and trains models of its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.datasets.clips import TEST, Clip
from edge.detectors.species.hmm.features import Notes, join_notes
from edge.detectors.species.hmm.matcher import Matcher
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.scoring import allow_for_strangers, note_weights
from edge.detectors.species.hmm.settings import PAPER_BLEND, SCHEMES, Blend, Scheme
from edge.evaluation.species.det import ErrorRate, error_rate
from edge.evaluation.species.pictures import draw_det
from edge.evaluation.species.report import SpeciesReport
from edge.system.errors import InputError
from edge.system.progress import track
from edge.training.hmm.recordings import TrackedClip, extract
from edge.training.hmm.schemes import (
    NOT_A_BIRD,
    Likelihoods,
    with_impostor_statistics,
    with_outlier_compensation,
)
from edge.training.hmm.train import fit_hmms

_FEWEST_SPECIES = 8
_WEAK_DB = 20.0  # the paper discards weak segments, and gives no figure
_MOST_TO_FIT = 300  # non-bird clips, for the outlier compensation
_RESAMPLES = 200

Indices = NDArray[np.intp]


def evaluate_as_paper(clips: Sequence[Clip], non_birds: Sequence[Clip], out: Path) -> SpeciesReport:
    """Non-bird clips marked test are impostors, and the others fit the outlier compensation."""
    if (count := len({clip.label for clip in clips})) < _FEWEST_SPECIES:
        raise InputError(f"the paper's protocol needs {_FEWEST_SPECIES} species; the dataset has {count}")
    out.mkdir(parents=True, exist_ok=True)
    to_fit = [clip for clip in non_birds if clip.split != TEST]
    to_test = [clip for clip in non_birds if clip.split == TEST]
    if not to_test:
        to_fit, to_test = to_fit[::2], to_fit[1::2]
    early, late = zip(*map(split_in_time, extract(clips)), strict=True)
    hmms = fit_hmms(early)
    shuffled = np.random.default_rng(0).permutation(count)
    cohort, normers, targets = np.split(shuffled, [3 * count // 8, count // 2])  # of 48: 18, 6 and 24

    def trials(species: Indices, others: Sequence[Clip]) -> list[tuple[TrackedClip, int]]:
        birds = [(r, s) for r in late if (s := hmms.labels.index(r.label)) in species]
        return birds + [(recording, NOT_A_BIRD) for recording in extract(others)]

    development, test = trials(normers, to_fit[:: 1 + len(to_fit) // _MOST_TO_FIT]), trials(targets, to_test)
    report = SpeciesReport("")
    for name, heading, blend in (("paper", "The paper's", PAPER_BLEND), ("ours", "Our", Blend())):
        fitted_on, _ = _score_utterances(replace(hmms, blend=blend), development, cohort)
        likelihoods, sources = _score_utterances(replace(hmms, blend=blend), test, cohort)
        rates = _error_rates(hmms, fitted_on, likelihoods, sources, cohort, targets)
        report.sections[f"{heading} likelihood"] = {**rates}
        draw_det(rates, f"{heading} likelihood", out / f"det-{name}.png")
    is_bird = likelihoods.truth != NOT_A_BIRD
    report.title = (
        f"Equal error rates: {len(cohort)} background, {len(normers)} z-norm and {len(targets)} target "
        f"species; {is_bird.sum()} bird and {(~is_bird).sum()} non-bird utterances"
    )
    report.save(out / "report.json")
    return report


def split_in_time(recording: TrackedClip) -> tuple[TrackedClip, TrackedClip]:
    """The first two thirds of the song, and the last third."""
    tracks = recording.tracks
    cut = (min(t.start for t in tracks) + 2 * max(t.end for t in tracks)) / 3 if tracks else 0
    return (
        replace(recording, tracks=[track for track in tracks if track.start < cut]),
        replace(recording, tracks=[track for track in tracks if track.start >= cut]),
    )


def one_second_utterances(recording: TrackedClip) -> list[Notes]:
    """Runs of notes that add up to about a second, however long that takes; at least half a second."""
    if not recording.utterances:
        return []
    notes = join_notes(recording.utterances)
    notes = notes[notes.level_db >= notes.level_db.max() - _WEAK_DB]
    second = (notes.seconds.cumsum() - notes.seconds / 2).astype(int)
    runs = [notes[second == number] for number in np.unique(second)]
    return [run for run in runs if run.seconds.sum() >= 0.5]


def _score_utterances(
    hmms: HmmSet, recordings: Sequence[tuple[TrackedClip, int]], cohort: Indices
) -> tuple[Likelihoods, Indices]:
    """Each utterance as a trial, and the number of its recording."""
    # Unpruned, since a shortlist would let the target species compete with each other.
    matcher = Matcher(hmms.species, hmms.blend, prune=False)
    logliks, truth, sources = [], [], []
    for number, (recording, label) in enumerate(track(recordings, "Scoring")):
        for notes in one_second_utterances(recording):
            weights = note_weights(notes, hmms.blend, notes.level_db.max())
            logliks.append(
                weights @ allow_for_strangers(matcher.logliks(notes), hmms.blend, cohort) / weights.sum()
            )
            truth.append(label)
            sources.append(number)
    if set(truth) <= {NOT_A_BIRD}:
        raise InputError("the recordings' last thirds hold too little song; use longer recordings")
    likelihoods = Likelihoods(
        np.array(logliks), np.ones((len(truth), 1)), np.arange(len(truth)), np.array(truth)
    )
    return likelihoods, np.array(sources)


def _error_rates(
    hmms: HmmSet,
    fitted_on: Likelihoods,
    likelihoods: Likelihoods,
    sources: Indices,
    cohort: Indices,
    targets: Indices,
) -> dict[str, ErrorRate]:
    species = with_impostor_statistics(hmms.species, fitted_on, cohort)

    def rate(scheme: Scheme, non_birds: bool = False) -> ErrorRate:
        scores = likelihoods.against(likelihoods.scores(scheme, species, cohort), non_birds)
        return error_rate(scores[:, targets], likelihoods.is_target[:, targets], sources, _RESAMPLES)

    rates = {f"birds: {scheme}": rate(scheme) for scheme in SCHEMES}
    if NOT_A_BIRD in likelihoods.truth:
        plain = Scheme(gamma=6)
        compensated = with_outlier_compensation(plain, species, fitted_on, cohort)
        rates[f"birds: {compensated}"] = rate(compensated)
        rates |= {f"non-birds: {scheme}": rate(scheme, non_birds=True) for scheme in (plain, compensated)}
    return rates
