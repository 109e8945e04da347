"""The species CNN in Keras, and its recipe. The only species module that needs TensorFlow."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from edge.detectors.species.cnn import Cnn
from edge.detectors.species.features import FRAMES, INPUT_SHAPE
from edge.training.export import to_int8
from edge.training.layers import FusedBatchNorm, fastest_policy
from edge.training.species.field import guessed_targets
from edge.training.species.scene import SpeciesScene
from edge.training.trainer import Trainer

# Until each share of the steps, windows have this many frames. Short ones cost less, and teach the notes
# rather than one bird's song. After each, the network labels the unlabelled clips anew.
_STAGES = ((0.75, FRAMES // 2), (0.88, FRAMES // 2), (1, FRAMES))


def train_cnn(
    scenes: Callable[[int], SpeciesScene], classes: int, steps: int, seed: int, checkpoint: Path
) -> Cnn:
    """`scenes` makes one for a seed."""
    keras.utils.set_random_seed(seed)
    model = _network(classes, fastest_policy(), None)
    trainer = Trainer(model, _loss, steps, checkpoint)
    predict = tf.function(lambda x: tf.sigmoid(model(x)), [tf.TensorSpec((None, None, *INPUT_SHAPE[1:]))])
    scene = scenes(seed + trainer.step)
    for share, frames in _STAGES:
        trainer.train(partial(scene.batch, frames=frames), share, scene.note_false_alarms)
        for spectrum in scene.admit_unlabelled():
            spectrum.targets = guessed_targets(spectrum, lambda inputs: predict(inputs).numpy())
    del scene
    exact = _network(classes, "float32", INPUT_SHAPE[0])
    exact.set_weights(model.get_weights())
    embedder = keras.Model(exact.input, exact.get_layer("embedding").output)
    kernel, bias = exact.get_layer("logits").get_weights()
    return Cnn(to_int8(embedder, *scenes(seed).batch(300).inputs), np.ascontiguousarray(kernel.T), bias)


def _network(classes: int, policy: str, length: int | None) -> keras.Model:
    """Plain convolutions: on a CPU, depthwise ones train several times slower for the same work."""

    def convolve(x: Any, channels: int, kernel: Any = 3, stride: int = 1) -> Any:
        x = layers.Conv2D(channels, kernel, stride, padding="same", use_bias=False, dtype=policy)(x)
        return FusedBatchNorm(momentum=0.97, dtype=policy)(x)

    def block(x: Any, channels: int, kernel: Any = 3, stride: int = 2, residual: Any = 3) -> Any:
        x = keras.ops.relu(convolve(x, channels, kernel, stride))
        return keras.ops.relu(x + convolve(x, channels, residual))

    inputs = keras.Input((length, *INPUT_SHAPE[1:]))
    x = block(block(block(keras.ops.relu(convolve(inputs, 16)), 32), 64), 96)
    # One kernel over all that is left of the frequency axis, so that absolute pitch counts.
    x = block(layers.Reshape((1, -1, x.shape[2] * x.shape[3]), dtype=policy)(x), 256, 1, 1, (1, 3))
    pool = layers.MaxPooling2D(x.shape[1:3]) if length else layers.GlobalMaxPooling2D()
    x = layers.GlobalAveragePooling2D()(x) + layers.Flatten()(pool(x))
    x = layers.BatchNormalization(momentum=0.97, name="embedding")(x)
    head = layers.Dense(classes, bias_initializer=keras.initializers.Constant(-5), name="logits")
    return keras.Model(inputs, head(layers.Dropout(0.2)(x)))


def _loss(logits: tf.Tensor, present: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """Each class is its own question. Sigmoids alone learn slowly, so each must also beat those absent."""
    alone = known * tf.nn.sigmoid_cross_entropy_with_logits(present, logits)
    absent = tf.reduce_logsumexp(logits + tf.math.log(known * (1 - present) + 1e-5), axis=1, keepdims=True)
    return tf.reduce_mean(tf.reduce_sum(alone / 2 + present * tf.nn.softplus(absent - logits), axis=1))
