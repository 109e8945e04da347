import numpy as np

from edge.detectors.species.hmm.elements import SpeciesModel
from edge.detectors.species.hmm.settings import Scheme
from edge.training.hmm.schemes import (
    NOT_A_BIRD,
    Likelihoods,
    choose_scheme,
    with_impostor_statistics,
    with_outlier_compensation,
)

SPECIES = [SpeciesModel(None, None)] * 6


def trials(logliks, truth):
    return Likelihoods(logliks.astype(np.float32), np.ones((len(truth), 1)), np.arange(len(truth)), truth)


def birds(rng):
    truth = np.arange(300) % 6
    return rng.normal(-25, 1, (300, 6)) + 3 * np.eye(6)[truth], truth


def test_validation_picks_z_norm_when_some_models_always_fit_better():
    logliks, truth = birds(np.random.default_rng(0))
    likelihoods = trials(logliks + 2 * np.arange(6), truth)
    assert choose_scheme(with_impostor_statistics(SPECIES, likelihoods), likelihoods).norm == "z"


def test_outlier_compensation_rejects_what_no_model_fits():
    rng = np.random.default_rng(0)
    logliks, truth = birds(rng)
    likelihoods = trials(
        np.vstack([logliks, rng.normal(-50, 5, (300, 6))]), np.append(truth, [NOT_A_BIRD] * 300)
    )
    before = likelihoods.error_rates(likelihoods.scores(Scheme(), SPECIES))
    after = likelihoods.error_rates(
        likelihoods.scores(with_outlier_compensation(Scheme(), SPECIES, likelihoods), SPECIES)
    )
    assert after[1] < before[1] / 4
    assert after[0] <= before[0] + 0.002
