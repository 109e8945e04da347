"""Fits single outputs of the head by logistic regression, leaving all the others as they are."""

from collections.abc import Mapping

import keras
import numpy as np

from edge.audio.samples import Floats
from edge.training.logistic import fit_logistic

_RIDGE = 33.0


def refit_outputs(head: keras.Model, embeddings: Floats, truths: Mapping[int, Floats]) -> None:
    """`truths` gives, for a column, 1 or 0 for each window. A column that has no 1 is skipped."""
    layer = head.get_layer("logits")
    kernel, bias = layer.get_weights()
    pooled = keras.Model(head.input, layer.input).predict(embeddings, 256, verbose=0)[:, 0, 0]
    centre = pooled.mean(axis=0)
    pooled -= centre
    for column, truth in truths.items():
        if truth.min() < truth.max():
            # The output's present logit is a feature with hardly any penalty, so what it has learned is kept.
            own, ridge = kernel[0, 0, :, column].copy(), [*[_RIDGE] * len(centre), _RIDGE / 100]
            line, intercept = fit_logistic(np.c_[pooled, pooled @ own], truth, ridge)
            weights = line[:-1] + line[-1] * own
            kernel[0, 0, :, column], bias[column] = weights, intercept - weights @ centre
    layer.set_weights([kernel, bias])
