from dataclasses import replace

import numpy as np
import pytest

from edge.detectors.species.hmm.elements import REMAINDER_COMPONENTS, STATES
from edge.detectors.species.hmm.features import join_notes
from edge.detectors.species.hmm.settings import Scheme
from edge.detectors.species.hmm.stage import TrackScorer
from edge.dsp.tracks.tracker import tracks_of
from edge.system.errors import InputError
from edge.training.hmm.clustering import cluster
from edge.training.hmm.recordings import TrackedClip
from edge.training.hmm.train import add_species, fit_hmms, with_fitted_scoring
from tests.detectors.species.hmm.birds import recording, recordings, toy_hmms
from tests.dsp.tracks.signals import song


def last_scores(hmms, tracks):
    scorer = TrackScorer(hmms)
    return (scorer.push(tracks) + scorer.flush())[-1].pooled


def test_clusters_do_not_mix_rising_and_falling_notes():
    rising, falling = (join_notes(recording(label, 0).utterances) for label in ("Riser", "Faller"))
    labels = cluster(join_notes([rising, falling]))
    assert not set(labels[: len(rising)]) & set(labels[len(rising) :]) - {-1}


def test_elements_take_the_pitch_and_duration_of_the_notes():
    model = toy_hmms().species[toy_hmms().labels.index("Seesaw")]
    khz = 2 ** (model.elements.means[:, STATES // 2, 0, 0] / 10)
    high = khz > 5
    assert 0 < high.sum() < len(high)
    np.testing.assert_allclose(khz, np.where(high, 6.5, 3.85), rtol=0.03)
    np.testing.assert_allclose(model.elements.seconds, np.where(high, 0.06, 0.15), rtol=0.12)
    assert model.remainder.weights.shape == (1, STATES, REMAINDER_COMPONENTS)
    assert model.elements.share.sum() + model.remainder.share.sum() == pytest.approx(1)


def test_training_is_repeatable_on_any_number_of_cores():
    np.testing.assert_equal(fit_hmms(recordings(), jobs=2).to_arrays(), toy_hmms().to_arrays())


def test_an_added_species_is_recognised_and_the_others_stay():
    first, second = (tracks_of(song([(9000, 8000, 0.05)], seed=seed)) for seed in (0, 1))
    hmms = add_species(toy_hmms(), [TrackedClip("Crest", "a", first)])
    assert hmms.labels == (*toy_hmms().labels, "Crest")
    assert all(new is old for new, old in zip(hmms.species, toy_hmms().species, strict=False))
    assert last_scores(hmms, second).argmax() == len(hmms.labels) - 1


def test_adding_a_known_species_replaces_it_in_place():
    hmms = add_species(toy_hmms(), [recording("Faller", 5)])
    assert hmms.labels == toy_hmms().labels
    assert [new is old for new, old in zip(hmms.species, toy_hmms().species, strict=True)] == [1, 0, 1, 1]


def test_three_notes_are_enough_and_two_are_named_as_too_few():
    riser = recording("Riser", 0)
    hmms = fit_hmms([replace(riser, tracks=riser.tracks[:3])], jobs=1)
    assert last_scores(hmms, riser.tracks) > last_scores(hmms, recording("Dove", 0).tracks)
    with pytest.raises(InputError, match="Riser: its recordings hold 2 tonal notes"):
        fit_hmms([replace(riser, tracks=riser.tracks[:2])])


def test_a_chosen_scheme_is_kept_and_gets_its_statistics():
    unheard = [recording(label, 5) for label in toy_hmms().labels]
    hmms = with_fitted_scoring(toy_hmms(), unheard, [], Scheme(norm="z"))
    assert hmms.scheme.norm == "z"
    assert all(model.impostor_mean < 0 for model in hmms.species)
