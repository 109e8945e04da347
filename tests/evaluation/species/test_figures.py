import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from edge.evaluation.species.field import average_precision
from edge.evaluation.species.scores import among_the_best


def test_top_k_counts_each_bird_and_gives_silence_no_credit():
    scores = np.float32([[3, 1, 0], [2, 1, 0], [-np.inf] * 3, [2, 1, 3], [1, 2, 3]])
    truth = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 0, 0]], bool)
    assert among_the_best(scores, truth).sum(axis=1).tolist() == [1, 0, 0, 2, 0]


def test_average_precision_is_scikit_learns_with_ties_and_no_opinions():
    rng = np.random.default_rng(0)
    truth = rng.random((50, 6)) < 0.2
    scores = np.maximum(np.round(truth + rng.normal(size=truth.shape), 1), 0)
    theirs = average_precision_score(truth.ravel(), scores.ravel())
    assert average_precision(np.where(scores, scores, -np.inf), truth) == pytest.approx(theirs)
