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
from edge.evaluation.species.det import ErrorRate, Trials, error_rate
from edge.evaluation.species.pictures import draw_det
from edge.evaluation.species.report import Report, make_folder
from edge.system.errors import InputError
from edge.system.progress import track
from edge.training.hmm.recordings import Recording, extract
from edge.training.hmm.schemes import NOT_A_BIRD, Heard, with_impostor_statistics, with_outlier_compensation
from edge.training.hmm.train import fit_hmms

_FEWEST_SPECIES = 8
_WEAK_DB = 20.0  # the paper discards weak segments, and gives no figure
_MOST_TO_FIT = 300  # non-bird clips, for the outlier compensation
_RESAMPLES = 200

Indices = NDArray[np.intp]


def evaluate_as_paper(clips: Sequence[Clip], non_birds: Sequence[Clip], out: Path, jobs: int = 2) -> Report:
    """Non-bird clips marked test are impostors, and the others fit the outlier compensation."""
    if (count := len({clip.label for clip in clips})) < _FEWEST_SPECIES:
        raise InputError(f"the paper's protocol needs {_FEWEST_SPECIES} species; the dataset has {count}")
    make_folder(out)
    to_fit = [clip for clip in non_birds if clip.split != TEST]
    to_test = [clip for clip in non_birds if clip.split == TEST]
    if not to_test:
        to_fit, to_test = to_fit[::2], to_fit[1::2]
    to_fit = to_fit[:: 1 + len(to_fit) // _MOST_TO_FIT]
    report = run_protocol(extract(clips, jobs), extract(to_fit, jobs), extract(to_test, jobs), jobs)
    for (heading, figures), name in zip(report.sections.items(), ("paper", "ours"), strict=True):
        rates = {key: rate for key, rate in figures.items() if isinstance(rate, ErrorRate)}
        draw_det(rates, heading, out / f"det-{name}.png")
    report.save(out / "report.json")
    return report


def run_protocol(
    birds: Sequence[Recording], to_fit: Sequence[Recording], to_test: Sequence[Recording], jobs: int = 2
) -> Report:
    early, late = zip(*map(split_in_time, birds), strict=True)
    hmms = fit_hmms(early, jobs=jobs)
    count = len(hmms.labels)
    shuffled = np.random.default_rng(0).permutation(count)
    cohort, normers, targets = np.split(shuffled, [3 * count // 8, count // 2])  # of 48: 18, 6 and 24

    def of_species(numbers: Indices) -> list[tuple[Recording, int]]:
        return [(r, s) for r in late if (s := hmms.labels.index(r.label)) in numbers]

    development = of_species(normers) + [(recording, NOT_A_BIRD) for recording in to_fit]
    test = of_species(targets) + [(recording, NOT_A_BIRD) for recording in to_test]
    sections = {}
    for heading, blend in (("The paper's likelihood", PAPER_BLEND), ("Our likelihood", Blend())):
        listener = replace(hmms, blend=blend)
        fitted_on, _ = _hear(listener, development, cohort)
        heard, sources = _hear(listener, test, cohort)
        sections[heading] = _error_rates(hmms, fitted_on, heard, sources, cohort, targets)
    is_bird = heard.truth != NOT_A_BIRD
    report = Report(
        f"Equal error rates: {len(cohort)} background, {len(normers)} z-norm and {len(targets)} target "
        f"species; {is_bird.sum()} bird and {(~is_bird).sum()} non-bird utterances"
    )
    report.sections = {heading: dict(rates) for heading, rates in sections.items()}
    return report


def split_in_time(recording: Recording) -> tuple[Recording, Recording]:
    """The first two thirds of the song, and the last third."""
    tracks = recording.tracks
    cut = (min(t.start for t in tracks) + 2 * max(t.end for t in tracks)) / 3 if tracks else 0
    return (
        replace(recording, tracks=[track for track in tracks if track.start < cut]),
        replace(recording, tracks=[track for track in tracks if track.start >= cut]),
    )


def one_second_utterances(recording: Recording) -> list[Notes]:
    """Runs of notes that add up to about a second, however long that takes; at least half a second."""
    if not recording.utterances:
        return []
    notes = join_notes(recording.utterances)
    notes = notes[notes.level_db >= notes.level_db.max() - _WEAK_DB]
    second = (notes.seconds.cumsum() - notes.seconds / 2).astype(int)
    runs = [notes[second == number] for number in np.unique(second)]
    return [run for run in runs if run.seconds.sum() >= 0.5]


def _hear(
    hmms: HmmSet, recordings: Sequence[tuple[Recording, int]], cohort: Indices
) -> tuple[Heard, Indices]:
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
    heard = Heard(np.array(logliks), np.ones((len(truth), 1)), np.arange(len(truth)), np.array(truth))
    return heard, np.array(sources)


def _error_rates(
    hmms: HmmSet, fitted_on: Heard, heard: Heard, sources: Indices, cohort: Indices, targets: Indices
) -> dict[str, ErrorRate]:
    species = with_impostor_statistics(hmms.species, fitted_on, cohort)
    is_bird = heard.truth != NOT_A_BIRD

    def rate(scheme: Scheme, non_birds: bool = False) -> ErrorRate:
        scores = heard.scores(scheme, species, cohort)[:, targets]
        trials = Trials.of(scores[is_bird], heard.is_target[is_bird][:, targets], sources[is_bird])
        if non_birds:
            trials = trials.against(scores[~is_bird], sources[~is_bird])
        return error_rate(trials, _RESAMPLES)

    rates = {f"birds: {scheme}": rate(scheme) for scheme in SCHEMES}
    if not is_bird.all():
        plain = Scheme(gamma=6)
        compensated = with_outlier_compensation(plain, species, fitted_on, cohort)
        rates[f"birds: {compensated}"] = rate(compensated)
        rates |= {f"non-birds: {scheme}": rate(scheme, non_birds=True) for scheme in (plain, compensated)}
    return rates
