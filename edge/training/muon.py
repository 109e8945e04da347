"""An optimiser that gets more from few steps than Adam does."""

import math
from collections.abc import Sequence

import tensorflow as tf

_MOMENTUM = 0.92
_WEIGHT_DECAY = 0.1


class Muon:
    """Muon (Jordan and others, 2024): a kernel's momentum is made orthogonal before each step.

    Vectors, and the kernels that are listed in `plain`, take Adam's step. Both kinds of step have a
    similar size, so one rate serves; about 0.005 suits small convolutional networks.
    """

    def __init__(self, weights: Sequence[tf.Variable], plain: Sequence[tf.Variable] = ()) -> None:
        self._weights = weights
        self._momenta = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
        self._squares = [
            tf.Variable(tf.zeros(weight.shape))
            if len(weight.shape) < 2 or any(weight is other for other in plain)
            else None
            for weight in weights
        ]
        self._steps = tf.Variable(0.0)

    def apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        steps = self._steps.assign_add(1)
        for weight, gradient, momentum, square in zip(
            self._weights, gradients, self._momenta, self._squares, strict=True
        ):
            mean = momentum.assign(_MOMENTUM * momentum + (1 - _MOMENTUM) * gradient)
            if square is None:
                step = _orthogonal(_MOMENTUM * mean + (1 - _MOMENTUM) * gradient)
            else:
                power = square.assign(0.99 * square + 0.01 * gradient**2) / (1 - 0.99**steps)
                step = mean / (1 - _MOMENTUM**steps) / (tf.sqrt(power) + 1e-8)
            if len(weight.shape) > 1:
                step += _WEIGHT_DECAY * weight
            weight.assign_sub(rate * step)


def _orthogonal(kernel: tf.Tensor) -> tf.Tensor:
    """Newton-Schulz iterations, which bring every singular value near 1."""
    matrix = tf.reshape(kernel, (-1, kernel.shape[-1]))
    tall = matrix.shape[0] > matrix.shape[1]
    x = tf.transpose(matrix) if tall else matrix
    x /= tf.norm(x) + 1e-12
    for _ in range(5):
        gram = tf.matmul(x, x, transpose_b=True)
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return tf.reshape(tf.transpose(x) if tall else x, kernel.shape) * (0.2 * math.sqrt(max(matrix.shape)))
