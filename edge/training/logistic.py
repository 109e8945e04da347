"""Logistic regression by Newton's method, in NumPy alone, so that a node can run it."""

import numpy as np
from numpy.typing import ArrayLike

from edge.audio.samples import Doubles

_MOST_STEPS = 50
_CONVERGED = 1e-6


def fit_logistic(
    inputs: ArrayLike,
    truth: ArrayLike,
    ridge: ArrayLike,
    *,
    prior: ArrayLike = 0.0,
    bias_ridge: float = 1e-3,
    offset: ArrayLike = 0.0,
) -> tuple[Doubles, float]:
    """The weights and bias that make `inputs @ weights + bias + offset` the log-odds of `truth`.

    `inputs` is (examples, features), and `truth` runs from 0 to 1. It minimises the summed cross-entropy,
    plus `ridge / 2 · (weights − prior)²`, plus `bias_ridge / 2 · bias²`.
    `ridge` and `prior` are one number, or one for each feature.
    """
    design = np.pad(np.asarray(inputs, np.float64), ((0, 0), (0, 1)), constant_values=1)
    truth, offset = np.asarray(truth, np.float64), np.asarray(offset, np.float64)
    features = design.shape[1] - 1
    stiffness = np.append(np.broadcast_to(ridge, features), bias_ridge)
    centre = np.append(np.broadcast_to(prior, features), 0)

    def cost(line: Doubles) -> float:
        logits = design @ line + offset
        surprise = np.logaddexp(0, logits) - truth * logits
        return float(surprise.sum() + stiffness @ (line - centre) ** 2 / 2)

    line = centre
    for _ in range(_MOST_STEPS):
        confidence = 0.5 + 0.5 * np.tanh((design @ line + offset) / 2)
        gradient = design.T @ (confidence - truth) + stiffness * (line - centre)
        scaled = design * np.sqrt(confidence * (1 - confidence))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(stiffness + 1e-9), gradient)
        before = cost(line)
        while cost(line - step) > before:  # far from the answer, a full step overshoots
            step /= 2
        line = line - step
        if gradient @ step < _CONVERGED:
            break
    return line[:-1], float(line[-1])
