import json
from dataclasses import asdict

import numpy as np
import pytest
from matplotlib.image import imread
from sklearn import metrics

from edge.evaluation.classification import Classification, wilson_interval


@pytest.mark.parametrize("seed", range(5))
def test_figures_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(list("abcde"), 80, p=[0.4, 0.3, 0.1, 0.1, 0.1])
    predicted = np.where(rng.random(80) < 0.5, truth, rng.choice(list("abcf"), 80))
    result = Classification.of(truth, predicted)
    expected = metrics.precision_recall_fscore_support(
        truth, predicted, labels=sorted(set(truth)), average="macro", zero_division=0
    )
    assert (result.precision, result.recall, result.f1) == pytest.approx(expected[:3])
    assert result.accuracy == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert np.array_equal(result.confusion, metrics.confusion_matrix(truth, predicted))


def test_reports_give_counts():
    result = Classification.of(["axe", "axe", "rain"], ["axe", "rain", "rain"])
    assert "66.67% (2 of 3" in result.table()
    assert json.loads(json.dumps(asdict(result)))["confusion"] == [[1, 1], [0, 1]]


def test_wilson_interval_matches_textbook_values():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0.0, 0.1611), abs=1e-4)


def test_picture_takes_labels_as_plain_text(tmp_path):
    picture = tmp_path / "confusion.png"
    Classification.of([r"$\oops$", "rain"], ["rain", "rain"]).save_confusion(picture, r"$\x$")
    assert imread(picture).std() > 0
