import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.detectors.species.hmm.elements import SpeciesModel
from edge.detectors.species.hmm.scoring import EVERYONE, allow_for_strangers, cohort_scores
from edge.detectors.species.hmm.settings import SCHEMES, Blend, Scheme

SPECIES = [SpeciesModel(None, None, impostor_mean=-s, impostor_spread=1 + s) for s in range(7)]


def by_the_paper(logliks, target, scheme, cohort):
    scaled = scheme.gamma * logliks.astype(float)
    rivals = np.sort([scaled[c] for c in cohort if c != target])[::-1][: scheme.best]
    background = np.log(np.exp(rivals).mean())
    score = scaled[target] - background
    if scheme.norm == "z":
        return (score - SPECIES[target].impostor_mean) / SPECIES[target].impostor_spread
    if scheme.norm == "t":
        return (score - (rivals - background).mean()) / (rivals.std() + 0.1)
    return score


@given(st.integers(0, 2**32), st.sampled_from(SCHEMES), st.sampled_from([EVERYONE, np.array([5, 1, 2, 6])]))
def test_every_scheme_follows_equations_1_and_3(seed, scheme, cohort):
    logliks = np.random.default_rng(seed).normal(-25, 8, (2, 7)).astype(np.float32)
    members = np.arange(7)[cohort]
    expected = [[by_the_paper(row, target, scheme, members) for target in range(7)] for row in logliks]
    np.testing.assert_allclose(
        cohort_scores(logliks, scheme, SPECIES, cohort), expected, atol=1e-3, rtol=1e-4
    )


def test_outlier_compensation_penalises_only_poor_fits():
    plain = Scheme(outlier_shift=-30)
    logliks = np.linspace(0, 1, 7, dtype=np.float32) + np.float32([[-15], [-30], [-45]])
    compensated = cohort_scores(logliks, plain.model_copy(update={"outlier_penalty": 8}), SPECIES)
    assert (cohort_scores(logliks, plain, SPECIES) - compensated)[:, 0] == pytest.approx([0, 4, 8], abs=1e-3)


def test_scanty_evidence_scores_nearer_zero():
    logliks = np.arange(7, dtype=np.float32)
    sure, unsure = (cohort_scores(logliks, Scheme(), SPECIES, trust=trust)[-1] for trust in (1, 0.1))
    assert 0 < unsure < sure


def test_a_lone_species_is_scored_by_its_fit():
    scores = cohort_scores(np.float32([[-22], [-40]]), Scheme(), SPECIES[:1])
    assert scores[0, 0] > 0 > scores[1, 0]


def test_one_note_of_a_neighbour_cannot_sink_a_species():
    own, neighbours = [-20, -24, -24], [-200, -20, -24]
    logliks = np.float32([own, own, neighbours])
    assert logliks.mean(0).argmax() != 0
    assert allow_for_strangers(logliks, Blend()).mean(0).argmax() == 0
