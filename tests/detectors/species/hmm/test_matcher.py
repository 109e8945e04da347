import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from edge.datasets.read import read_dataset
from edge.detectors.species.hmm.features import FRAMES, join_notes
from edge.detectors.species.hmm.matcher import Matcher
from edge.detectors.species.hmm.scoring import allow_for_strangers
from edge.detectors.species.hmm.settings import PAPER_BLEND
from edge.detectors.species.hmm.viterbi import best_path_logliks
from edge.detectors.species.models import SpeciesModels
from edge.models.bundle import load_bundle, shipped
from edge.training.hmm.recordings import extract
from tests.detectors.species.hmm.birds import MOTIFS, recording, toy_hmms


def unseen_notes():
    return join_notes([notes for label in MOTIFS for notes in recording(label, 9).utterances])


def pruned_and_not(hmms, notes):
    matchers = (Matcher(hmms.species, hmms.blend, prune) for prune in (True, False))
    return [allow_for_strangers(matcher.logliks(notes), hmms.blend) for matcher in matchers]


def test_a_species_likelihood_is_the_mixture_of_its_models():
    hmms, notes = toy_hmms(), unseen_notes()

    def terms(models):
        traits = norm.logpdf(notes.traits[:, None], models.trait_means, np.sqrt(models.trait_variances))
        frames = best_path_logliks(notes.frames, models) / FRAMES
        return (
            hmms.blend.frame_weight * frames + hmms.blend.trait_weight * traits.sum(-1) + np.log(models.share)
        )

    expected = [logsumexp(np.hstack([terms(s.elements), terms(s.remainder)]), axis=1) for s in hmms.species]
    logliks = Matcher(hmms.species, hmms.blend, prune=False).logliks(notes)
    np.testing.assert_allclose(logliks, np.transpose(expected), rtol=1e-4)


def test_the_papers_likelihood_is_that_of_the_best_model():
    hmms, notes = toy_hmms(), unseen_notes()
    expected = [
        np.hstack([best_path_logliks(notes.frames, models) for models in (s.elements, s.remainder)]).max(1)
        for s in hmms.species
    ]
    logliks = Matcher(hmms.species, PAPER_BLEND, prune=False).logliks(notes)
    np.testing.assert_allclose(logliks * FRAMES, np.transpose(expected), rtol=1e-4)


def test_pruning_changes_nothing_on_clear_song():
    np.testing.assert_allclose(*pruned_and_not(toy_hmms(), unseen_notes()), atol=0.02)


def test_pruning_keeps_the_verdict_on_real_song(shared_data):
    hmms = SpeciesModels.from_bundle(load_bundle(shipped("species"), "species")).hmms
    clips = [clip for clip in read_dataset(shared_data / "birds") if clip.split == "train"][::64]
    for each in extract(clips, jobs=1):
        pruned, full = (logliks.mean(0) for logliks in pruned_and_not(hmms, join_notes(each.utterances)))
        assert full[pruned.argmax()] == pytest.approx(full.max(), abs=0.05)
        assert np.corrcoef(pruned, full)[0, 1] > 0.98
