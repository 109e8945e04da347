"""The forest-sound network: a trunk that sees each moment once, and a head over the last three seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from edge.audio.samples import Floats
from edge.detectors.sounds.features import CONTEXT_FRAMES, FINE_BINS, FINE_EVERY, FINE_HZ, MEL, WINDOW_FRAMES
from edge.training.layers import FusedBatchNorm

MOMENTS = (WINDOW_FRAMES - CONTEXT_FRAMES) // 8
EMBEDDING = 128

_PITCHES_HZ = np.geomspace(40, 320, 96)
_HARMONICS = ((1, 3), (4, 7), (8, 14))


@dataclass(frozen=True)
class SoundNetwork:
    trunk: keras.Model
    """Levels and contrast, of any length, to embeddings: one for every 8 mel frames."""
    head: keras.Model
    """A window's embeddings to one logit for each label."""

    @property
    def whole(self) -> keras.Model:
        """Of one window."""
        inputs = [
            keras.Input((WINDOW_FRAMES, MEL.bands, 2)),
            keras.Input((WINDOW_FRAMES // FINE_EVERY, 1, FINE_BINS)),
        ]
        return keras.Model(inputs, self.head(self.trunk(inputs)))

    @property
    def weights(self) -> list[Floats]:
        return [*self.trunk.get_weights(), *self.head.get_weights()]


def build_network(labels: int, weights: Sequence[Floats] = (), policy: str = "float32") -> SoundNetwork:
    keras.config.set_dtype_policy(policy)
    network = SoundNetwork(_trunk(), build_head(labels))
    keras.config.set_dtype_policy("float32")
    for variable, values in zip(network.trunk.weights + network.head.weights, weights, strict=bool(weights)):
        variable.assign(values.reshape(variable.shape).astype(np.float32))
    return network


def build_head(labels: int) -> keras.Model:
    embeddings = keras.Input((MOMENTS, 1, EMBEDDING))
    x = layers.Reshape((1, MOMENTS, EMBEDDING))(embeddings)  # a kernel trains faster across than down
    for span in (3, 5):
        x = layers.Add()([x, _block(x, EMBEDDING, (1, span), padding="same")])
    x = _block(x, 256, 1)
    # XNNPACK runs an int8 mean, but not int8 average pooling.
    mean = layers.GlobalAveragePooling2D(keepdims=True)(x)
    x = layers.Concatenate()([mean, layers.MaxPooling2D((1, MOMENTS))(x)])
    x = layers.Dropout(0.2)(x)
    rare = keras.initializers.Constant(-4)
    logits = layers.Conv2D(labels, 1, kernel_initializer="zeros", bias_initializer=rare, name="logits")(x)
    return keras.Model(embeddings, layers.Flatten(dtype="float32")(logits))


def folded(trunk: keras.Model) -> keras.Model:
    """The same function, with each 2 × 2 patch of levels as the channels of the first convolution.

    An int8 kernel takes eight channels at a time, so it would spend three quarters of its work on nothing.
    """
    twin = _trunk(fold=True)
    first, *others = trunk.get_weights()
    twin.set_weights([first.reshape(2, 2, 2, 2, -1).swapaxes(1, 2).reshape(2, 2, 8, -1), *others])
    return twin


def _trunk(fold: bool = False) -> keras.Model:
    # Plain convolutions: on a CPU, depthwise ones train several times more slowly for their size.
    levels = keras.Input((None, MEL.bands, 2))
    if fold:
        patches = layers.Lambda(lambda each: tf.nn.space_to_depth(each, 2))(levels)
        x = _block(layers.ZeroPadding2D((0, 1))(patches), 24, 2)
    else:
        x = _block(layers.ZeroPadding2D((0, 2))(levels), 24, 4, 2)  # 33 bands
    x = _block(x, 48, 3, 2)  # 16
    x = _block(layers.ZeroPadding2D((0, 1))(x), 64, (3, 3), (1, 2))  # 8
    x = _block(layers.ZeroPadding2D(((0, 0), (0, 1)))(x), 96, 3, 2)  # 4
    timbre = _block(x, EMBEDDING, (1, 4), active=False)

    contrast = keras.Input((None, 1, FINE_BINS))
    combs = layers.Conv2D(len(_PITCHES_HZ) * len(_HARMONICS), 1, use_bias=False, trainable=False)
    x = layers.Reshape((-1, len(_PITCHES_HZ), len(_HARMONICS)))(combs(contrast))
    combs.set_weights([_combs()[None, None]])
    x = _block(x, 24, (8 // FINE_EVERY, 6), (8 // FINE_EVERY, 3))  # 31 pitches
    x = _block(x, 32, 3, (1, 2))  # 15
    pitch = _block(layers.MaxPooling2D((1, 3))(x), EMBEDDING, (1, 5), active=False)
    return keras.Model([levels, contrast], layers.ReLU()(layers.Add()([timbre, pitch])))


def _block(
    x: keras.KerasTensor,
    channels: int,
    size: int | tuple[int, int],
    strides: int | tuple[int, int] = 1,
    padding: str = "valid",
    active: bool = True,
) -> keras.KerasTensor:
    x = layers.Conv2D(channels, size, strides, padding, use_bias=False)(x)
    x = FusedBatchNorm(momentum=0.95)(x)
    return layers.ReLU()(x) if active else x


def _combs() -> Floats:
    """Shape (bins, pitches × ranges of harmonics): positive on a pitch's harmonics, negative between.

    They turn a stack of harmonics into one ridge, whichever of them distance has left. A saw's
    revving is then a shape that a few dozen recordings can teach.
    """
    order = FINE_HZ[:, None, None] / _PITCHES_HZ[:, None]
    first, last = np.array(_HARMONICS).T
    inside = np.clip(np.minimum(order - first + 0.75, last + 0.75 - order) * 2, 0, 1)
    combs = (np.cos(2 * np.pi * order) * inside).reshape(FINE_BINS, -1)
    return np.asarray(combs / np.sqrt((combs**2).sum(axis=0) + 4), np.float32)
