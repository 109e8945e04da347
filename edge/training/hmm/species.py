"""Train one species: cluster its notes, then alternate Baum-Welch and relabelling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.audio.samples import Doubles, Floats
from edge.detectors.species.hmm.elements import REMAINDER_COMPONENTS, Hmms, SpeciesModel
from edge.detectors.species.hmm.features import FRAMES, Notes, join_notes
from edge.detectors.species.hmm.matcher import trait_logliks, trait_table
from edge.detectors.species.hmm.settings import Blend
from edge.detectors.species.hmm.viterbi import LANES, best_path_logliks
from edge.system.errors import InputError
from edge.training.hmm.baum_welch import flat_start, reestimate
from edge.training.hmm.clustering import FEWEST_NOTES, REMAINDER, cluster, without_small_elements
from edge.training.hmm.recordings import TrackedClip

_MOST_NOTES = 800  # DTW is quadratic in them
_RELABELLINGS = 2
_REMAINDER_ITERATIONS = 3
# The remainder has to cover what other individuals sing, so the elements' notes count a little too.
_REMAINDER_LEAK = 0.1
_FOREGROUND_DB = 6.0
_LOUDNESS_POWER = 0.6


def train_species(recordings: Sequence[TrackedClip]) -> SpeciesModel:
    """The model of the one species that these recordings hold."""
    notes, weights = _training_notes(recordings)
    labels = cluster(notes)
    for iteration in range(_RELABELLINGS + 1):
        own = labels != REMAINDER
        data = notes[own], labels[own], weights[own]
        elements = reestimate(reestimate(flat_start(*data), *data), *data)
        if iteration in (0, _RELABELLINGS):
            leftover = weights * np.where(own, _REMAINDER_LEAK, 1)
            remainder = _train_remainder(notes, leftover / leftover.mean())
        if iteration < _RELABELLINGS:
            best = np.hstack([_fits(remainder, notes), _fits(elements, notes)]).argmax(1)
            labels = without_small_elements(best + REMAINDER)
    share = np.float32(leftover.sum() / (leftover.sum() + weights[own].sum()))
    return SpeciesModel(
        replace(elements, share=elements.share * (1 - share)),
        replace(remainder, share=remainder.share * share),
    )


def _training_notes(recordings: Sequence[TrackedClip]) -> tuple[Notes, Doubles]:
    """Notes and their weights, which favour each recording's foreground and even out the sources."""
    parts, strengths, groups = [], [], []
    for recording in recordings:
        if recording.utterances:
            notes = join_notes(recording.utterances)
            under_db = np.minimum(notes.level_db - notes.level_db.max() + _FOREGROUND_DB, 0)
            parts.append(notes)
            strengths.append(10 ** (under_db * _LOUDNESS_POWER / 20) * np.sqrt(notes.seconds))
            groups += [recording.group] * len(notes)
    if len(groups) < FEWEST_NOTES:
        raise InputError(
            f"{recordings[0].label}: its recordings hold {len(groups)} tonal notes, and at least "
            f"{FEWEST_NOTES} are needed; add longer or clearer recordings"
        )
    notes, weights = join_notes(parts), np.concatenate(strengths).astype(float)
    source = np.unique(groups, return_inverse=True)[1]
    weights /= np.sqrt(np.bincount(source, weights))[source]
    if len(notes) > _MOST_NOTES:  # priority sampling, which keeps the weights unbiased
        priority = weights / (1 - np.random.default_rng(0).random(len(notes)))
        order = np.argsort(-priority)
        kept = order[:_MOST_NOTES]
        notes, weights = notes[kept], np.maximum(weights[kept], priority[order[_MOST_NOTES]])
    return notes, weights / weights.mean()


def _train_remainder(notes: Notes, weights: Doubles) -> Hmms:
    data = notes, np.zeros(len(notes), np.intp), weights
    remainder = flat_start(*data, REMAINDER_COMPONENTS)
    for _ in range(_REMAINDER_ITERATIONS):
        remainder = reestimate(remainder, *data)
    return remainder


def _fits(hmms: Hmms, notes: Notes) -> Floats:
    """How well each model fits each note, by the blend that scoring uses."""
    blend, table = Blend(), trait_table(hmms)
    by_traits = np.empty((len(notes), len(table) * LANES), np.float32)
    for traits, row in zip(notes.traits, by_traits, strict=True):
        trait_logliks(traits, table, row)
    by_frames = best_path_logliks(notes.frames, hmms) / FRAMES
    return blend.frame_weight * by_frames + blend.trait_weight * by_traits[:, : len(hmms)]
