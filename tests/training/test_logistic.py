import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from edge.training.logistic import fit_logistic


def test_the_fit_is_scikit_learns() -> None:
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(300, 4))
    truth = inputs @ [2, -1, 0, 0.5] + rng.logistic(size=300) > 1
    theirs = LogisticRegression(C=0.5, tol=1e-8).fit(inputs, truth)
    weights, bias = fit_logistic(inputs, truth, 2)
    assert weights == pytest.approx(theirs.coef_[0], abs=1e-3)
    assert bias == pytest.approx(theirs.intercept_[0], abs=1e-3)


def test_with_no_examples_the_prior_stays() -> None:
    weights, bias = fit_logistic(np.zeros((0, 2)), [], 1, prior=[3, 4])
    assert (*weights, bias) == (3, 4, 0)


def test_a_sure_and_wrong_start_is_overcome() -> None:
    inputs = np.linspace(-30, 30, 40)[:, None]
    weights, bias = fit_logistic(inputs, inputs[:, 0] > 0, 0.1, prior=-20, offset=50)
    assert ((inputs @ weights + bias + 50 > 0) == (inputs[:, 0] > 0)).all()
