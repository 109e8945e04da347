import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.detectors.species.hmm.features import DIMENSIONS
from edge.detectors.species.hmm.viterbi import LANES, SLACK, best_path_logliks
from tests.detectors.species.hmm.brute_force import every_path, random_hmms


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 3), st.sampled_from([1, 5, LANES + 3]))
def test_viterbi_matches_brute_force(seed, states, components, models):
    rng = np.random.default_rng(seed)
    hmms = random_hmms(rng, models, states, components)
    frames = rng.normal(size=(states + SLACK, DIMENSIONS)).astype(np.float32)
    (logliks,) = best_path_logliks(frames[None], hmms)
    for model in {0, models // 2, models - 1}:
        best = max(loglik for _, loglik in every_path(frames, hmms, model, np.max))
        assert logliks[model] == pytest.approx(best, rel=1e-5)


def test_a_path_must_reach_the_last_state():
    hmms = random_hmms(np.random.default_rng(0), 1, 3, 1)
    hmms.means[0, -1] = 100
    assert best_path_logliks(np.zeros((1, 3 + SLACK, DIMENSIONS)), hmms) < -(100**2)


def test_a_note_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="do not fit 13 states"):
        best_path_logliks(np.zeros((1, 12, DIMENSIONS)), random_hmms(np.random.default_rng(0), 1, 13, 1))
