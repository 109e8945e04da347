"""The species CNN in Keras, and its training loop. The only species module that needs TensorFlow."""

import logging
import os
from typing import Any

# oneDNN's convolutions train a quarter faster, and the switch is read at import.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from edge.detectors.species.cnn import Cnn
from edge.detectors.species.features import INPUT_SHAPE
from edge.system.progress import track
from edge.training.export import to_int8
from edge.training.muon import Muon
from edge.training.species.mixer import Mixer

log = logging.getLogger(__name__)

BATCH = 48
_RATE = 0.006
_WARM_UP_STEPS = 50
_LABEL_SMOOTHING = 0.05
_REPORTS = 20


def _convolve(x: Any, channels: int, kernel: Any = 3, stride: int = 1, padding: str = "same") -> Any:
    x = layers.Conv2D(channels, kernel, stride, padding=padding, use_bias=False)(x)
    return layers.BatchNormalization(momentum=0.97)(x)


def _layer(x: Any, channels: int, kernel: Any = 3, stride: int = 1, padding: str = "same") -> Any:
    return layers.ReLU()(_convolve(x, channels, kernel, stride, padding))


def _residual(x: Any, kernel: Any = 3) -> Any:
    return layers.ReLU()(x + _convolve(x, x.shape[-1], kernel))


def _embedder() -> keras.Model:
    """Plain convolutions: on a CPU, depthwise ones train several times slower for the same work."""
    inputs = keras.Input(INPUT_SHAPE)
    x = _layer(inputs, 16)
    for channels in (32, 64, 96):
        x = _residual(_layer(x, channels, stride=2))
    # One kernel over all that is left of the frequency axis, so that absolute pitch counts.
    x = _residual(_layer(x, 256, (1, x.shape[2]), padding="valid"), (3, 1))
    loudest = layers.Flatten()(layers.MaxPooling2D(x.shape[1:3])(x))
    pooled = layers.GlobalAveragePooling2D()(x) + loudest
    return keras.Model(inputs, layers.BatchNormalization(momentum=0.97)(pooled))


class Trainer:
    def __init__(self, classes: int, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        self._embedder = _embedder()
        self._head = layers.Dense(classes)
        self.model = keras.Model(self._embedder.input, self._head(layers.Dropout(0.2)(self._embedder.output)))
        self._weights = [variable.value for variable in self.model.trainable_variables]
        self._muon = Muon(self._weights, plain=[self._weights[0], self._head.kernel.value])
        self._compiled_step = tf.function(self._step)

    def train(self, mixer: Mixer, steps: int, description: str) -> None:
        """Go on from the present weights, at a rate that falls to zero."""
        losses = []
        for step in track(range(steps), description):
            pace = min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
            losses.append(float(self._compiled_step(*mixer.batch(BATCH), tf.constant(pace, tf.float32))))
            if len(losses) >= steps / _REPORTS:
                log.info("%s: step %d of %d, loss %.2f", description, step + 1, steps, np.mean(losses))
                losses.clear()

    def export(self, mixer: Mixer) -> Cnn:
        weights, bias = self._head.get_weights()
        return Cnn(to_int8(self._embedder, mixer.batch(200)[0]), np.ascontiguousarray(weights.T), bias)

    def _step(self, inputs: tf.Tensor, targets: tf.Tensor, pace: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = self.model(inputs, training=True)
            loss = tf.reduce_mean(
                keras.losses.categorical_crossentropy(targets, logits, True, _LABEL_SMOOTHING)
            )
        self._muon.apply(tape.gradient(loss, self._weights), _RATE * pace)
        return loss
