import numpy as np
import pytest
from scipy.stats import norm

from edge.evaluation.species.det import equal_error_rate, error_rate


def normal_scores(recordings, apart):
    truth = np.eye(5, dtype=bool)[np.arange(recordings) % 5]
    return np.random.default_rng(0).normal(size=truth.shape) + apart * truth, truth


def test_the_equal_error_rate_of_two_normals_is_in_its_interval():
    rate = error_rate(*normal_scores(2000, apart=2), np.arange(2000), resamples=100)
    assert rate.low < norm.cdf(-1) < rate.high < rate.low + 0.03
    assert (rate.targets, rate.impostors) == (2000, 8000)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([3, 2, 1, 0], 0),
        ([0, 1, 2, 3], 1),
        ([3, 1, 2, 0], 0.5),
        ([3, 1, np.nan, 0], 0),
        ([-np.inf] * 4, 0.5),
        ([1, -np.inf, 0, 0], 0.5),
    ],
)
def test_small_cases_and_ties(scores, expected):
    assert equal_error_rate(np.array([scores]), np.array([[1, 1, 0, 0]], bool)) == expected


def test_copies_of_one_source_do_not_narrow_the_interval():
    scores, truth = (np.tile(each, (10, 1)) for each in normal_scores(50, apart=2))
    grouped = error_rate(scores, truth, np.arange(500) % 50, resamples=200)
    naive = error_rate(scores, truth, np.arange(500), resamples=200)
    assert grouped.high - grouped.low > 2 * (naive.high - naive.low)


def test_without_impostors_there_is_no_rate():
    assert np.isnan(error_rate(np.ones((3, 1)), np.ones((3, 1), bool), np.arange(3), resamples=5).eer)
