"""The training loop."""

import logging
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from edge.detectors.kinds import THREATS
from edge.models.runner import Floats
from edge.system.progress import track
from edge.training.muon import Muon
from edge.training.sounds.mixer import Mixer
from edge.training.sounds.network import Network

BATCH = 48

_RATE = 0.006
_THREAT_WEIGHT = 3.0
# Bounds the logits, which must fit in 8 bits.
_SMOOTHING = 0.001

log = logging.getLogger(__name__)


def fit(network: Network, mixer: Mixer, steps: int) -> None:
    weights = network.trunk.trainable_weights + network.head.trainable_weights
    optimiser = Muon(weights, plain=[network.head.get_layer("logits").kernel])

    def learn(
        levels: tf.Tensor, contrast: tf.Tensor, present: tf.Tensor, known: tf.Tensor, rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = network.head(network.trunk([levels, contrast], training=True), training=True)
            loss = detection_loss(logits, present, known, mixer.labels) + _ranking_loss(
                logits, present, known
            )
        optimiser.apply(tape.gradient(loss, weights), rate)
        return loss, tf.sigmoid(logits)

    compiled = tf.function(learn)
    is_threat = np.isin(mixer.labels, THREATS)
    losses = []
    for step in track(range(steps), "Training"):
        batch = mixer.batch(BATCH)
        rate = tf.constant(_RATE * schedule(step, steps))
        loss, confidence = compiled(batch.levels, batch.contrast, batch.present, batch.known, rate)
        mixer.sampler.report(
            batch.sources, (confidence.numpy() * (1 - batch.present) * is_threat).max(axis=1)
        )
        losses.append(float(loss))
        if (step + 1) % 250 == 0:
            log.info("step %d of %d: loss %.3f", step + 1, steps, np.mean(losses[-250:]))


def embed_windows(network: Network, mixer: Mixer, batches: int) -> tuple[Floats, Floats]:
    """The trunk's embeddings of fresh windows, and the labels that are present in each."""
    embeddings, present = [], []
    for _ in track(range(batches), "Mixing"):
        batch = mixer.batch(BATCH)
        embeddings.append(network.trunk.predict_on_batch([batch.levels, batch.contrast]))
        present.append(batch.present)
    return np.concatenate(embeddings), np.concatenate(present)


def schedule(step: int, steps: int) -> float:
    """A short rise, a plateau, and a long fall to nothing, which averages out the steps' noise."""
    return min((step + 1) / min(60, steps / 4), 1, (steps - step) / (0.75 * steps))


def detection_loss(
    logits: tf.Tensor, present: tf.Tensor, known: tf.Tensor, labels: Sequence[str]
) -> tf.Tensor:
    """Each label is its own question, since sounds overlap and most windows hold none."""
    targets = present * (1 - 2 * _SMOOTHING) + _SMOOTHING
    emphasis = np.where(np.isin(labels, THREATS), _THREAT_WEIGHT, 0.5).astype(np.float32)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits) * known * emphasis
    return tf.reduce_mean(tf.reduce_sum(losses, axis=1))


def _ranking_loss(logits: tf.Tensor, present: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """Softmax over the labels, which tells look-alikes apart in far fewer steps than sigmoids alone."""
    targets = present / tf.maximum(tf.reduce_sum(present, axis=1, keepdims=True), 1)
    return -tf.reduce_mean(tf.reduce_sum(targets * tf.nn.log_softmax(logits - 20 * (1 - known)), axis=1))
