"""Fits single outputs of the head by logistic regression, leaving all the others as they are."""

from collections.abc import Mapping

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression

from edge.models.runner import Floats

_FREEDOM = 0.03
# Scaled up, an output's present logit escapes the penalty, so what it has learned is kept.
_OWN_SCALE = 10


def refit_outputs(head: keras.Model, embeddings: Floats, truths: Mapping[int, Floats]) -> None:
    """`truths` gives, for a column, 1 or 0 for each window. A column that has no 1 is skipped."""
    layer = head.get_layer("logits")
    kernel, bias = layer.get_weights()
    pooled = keras.Model(head.input, layer.input).predict(embeddings, 256, verbose=0)[:, 0, 0]
    centre = pooled.mean(axis=0)
    pooled -= centre
    for column, truth in truths.items():
        if truth.min() < truth.max():
            own = _OWN_SCALE * kernel[0, 0, :, column]
            line = LogisticRegression(C=_FREEDOM, max_iter=300).fit(np.c_[pooled, pooled @ own], truth)
            weights = line.coef_[0, :-1] + line.coef_[0, -1] * own
            kernel[0, 0, :, column], bias[column] = weights, line.intercept_[0] - weights @ centre
    layer.set_weights([kernel, bias])
