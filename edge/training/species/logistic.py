"""Logistic regression by Newton's method, small enough to need nothing but NumPy."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def newton_step(inputs: Doubles, logits: Doubles, truth: Doubles, ridge: float, drift: Doubles) -> Doubles:
    """What to subtract from weights that gave `logits` and lie `drift` from where the ridge holds them."""
    confidence = 0.5 + 0.5 * np.tanh(logits / 2)
    gradient = inputs.T @ (confidence - truth) + ridge * drift
    # The floor keeps a step short where the weights start far out, sure and wrong.
    curvature = np.maximum(confidence * (1 - confidence), 0.1 * np.abs(confidence - truth))
    hessian = (inputs.T * curvature) @ inputs + ridge * np.eye(len(drift))
    return np.asarray(np.linalg.solve(hessian, gradient), np.float64)
