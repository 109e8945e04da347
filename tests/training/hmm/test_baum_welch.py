import numpy as np
from scipy.special import logsumexp, softmax

from edge.detectors.species.hmm.features import DIMENSIONS, TRAITS, Notes
from edge.training.hmm.baum_welch import reestimate
from tests.detectors.species.hmm.brute_force import every_path, random_hmms


def notes_of(frames):
    ones = np.ones(len(frames), np.float32)
    return Notes(frames.astype(np.float32), np.zeros((len(frames), TRAITS), np.float32), ones, ones, ones)


def test_new_means_are_the_posterior_means_over_all_paths():
    rng = np.random.default_rng(0)
    hmms, frames, weights = random_hmms(rng, 1, 3, 1), rng.normal(size=(2, 8, DIMENSIONS)), np.array([1, 3.0])
    occupancy = np.zeros((2, 8, 3))
    for note in range(2):
        paths, logliks = zip(*every_path(frames[note], hmms, 0, logsumexp), strict=True)
        occupancy[note] = weights[note] * np.einsum("p,pts->ts", softmax(logliks), np.eye(3)[list(paths)])
    expected = np.einsum("nts,ntd->sd", occupancy, frames) / occupancy.sum((0, 1))[:, None]
    updated = reestimate(hmms, notes_of(frames), np.zeros(2, np.intp), weights)
    np.testing.assert_allclose(updated.means[0, :, 0], expected, atol=1e-4)


def test_a_mixture_finds_both_kinds_of_note_and_their_shares():
    rng = np.random.default_rng(1)
    frames = rng.normal(size=(200, 8, DIMENSIONS)) + np.repeat([-3, 3], [150, 50])[:, None, None]
    hmms = random_hmms(rng, 1, 1, 2)
    for _ in range(8):
        hmms = reestimate(hmms, notes_of(frames), np.zeros(200, np.intp), np.ones(200))
    order = hmms.means[0, 0, :, 0].argsort()
    np.testing.assert_allclose(hmms.means[0, 0, order].mean(1), [-3, 3], atol=0.1)
    np.testing.assert_allclose(hmms.weights[0, 0, order], [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(hmms.stay, 7 / 8, atol=0.01)
