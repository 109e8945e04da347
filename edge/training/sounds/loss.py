"""What the forest-sound network is trained to minimise."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from edge.detectors.kinds import THREATS

_THREAT_WEIGHT = 4.0
# Bounds the logits, which must fit in 8 bits.
_SMOOTHING = 0.001


def detection_loss(
    labels: Sequence[str], logits: tf.Tensor, present: tf.Tensor, known: tf.Tensor
) -> tf.Tensor:
    """Each label is its own question, since sounds overlap and most windows hold none."""
    targets = present * (1 - 2 * _SMOOTHING) + _SMOOTHING
    emphasis = np.where(np.isin(labels, THREATS), _THREAT_WEIGHT, 0.5).astype(np.float32)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits) * known * emphasis
    return tf.reduce_mean(tf.reduce_sum(losses, axis=1))


def training_loss(
    labels: Sequence[str], logits: tf.Tensor, present: tf.Tensor, known: tf.Tensor
) -> tf.Tensor:
    """Adds a softmax over the labels, which tells look-alikes apart in fewer steps than sigmoids alone."""
    targets = present / tf.maximum(tf.reduce_sum(present, axis=1, keepdims=True), 1)
    ranking = -tf.reduce_sum(targets * tf.nn.log_softmax(logits - 20 * (1 - known)), axis=1)
    return detection_loss(labels, logits, present, known) + tf.reduce_mean(ranking)
