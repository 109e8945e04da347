import numpy as np
import pytest
from scipy.spatial.distance import squareform

from edge.training.hmm.dtw import dtw_distances


def textbook(a, b, skip):
    n = len(a)
    total = skip * np.add.outer(np.arange(n + 1.0), np.arange(n + 1.0))
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            cost = np.abs(a[i - 1] - b[j - 1]).sum()
            total[i, j] = min(total[i - 1, j - 1] + 2 * cost, total[i - 1, j] + cost, total[i, j - 1] + cost)
    rest = skip * np.arange(n, -1, -1)
    return min((total[n] + rest).min(), (total[:, n] + rest).min()) / (2 * n)


def test_distances_match_the_textbook_recursion():
    frames = np.random.default_rng(0).normal(size=(11, 6, 4))
    expected = [textbook(a, b, 4) for i, a in enumerate(frames) for b in frames[i + 1 :]]
    np.testing.assert_allclose(dtw_distances(frames, 4), expected, rtol=1e-5)


def test_a_partial_match_pays_only_for_what_is_left_out():
    sweep = np.arange(24.0)[:, None] * [10, 0, 0, 0]
    distances = squareform(dtw_distances(np.array([sweep[:20], sweep[4:], sweep[:20] + 999]), skip_cost=1))
    assert distances[0, 1] == pytest.approx(8 / 40)
    assert distances[0, 2] == 1
