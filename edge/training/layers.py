"""What makes a convolutional network train fast on a CPU."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf


def fastest_policy() -> str:
    """Keras's dtype policy. A CPU that lacks bfloat16 would emulate it slowly."""
    cpu = Path("/proc/cpuinfo")
    return "mixed_bfloat16" if cpu.exists() and "avx512_bf16" in cpu.read_text() else "float32"


class FusedBatchNorm(keras.layers.BatchNormalization):  # type: ignore[misc]
    """For four axes. Trains in one kernel, where Keras's own takes a third of a step in many."""

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if not (training and self.trainable):
            return super().call(inputs, training=False)
        # oneDNN is several times slower unless the channels come in sixteens, so neighbours are paired.
        *_, height, width, channels = inputs.shape
        pair = 2 if channels % 16 and inputs.shape[0] % 2 == 0 else 1
        outputs, *moments = tf.compat.v1.nn.fused_batch_norm(
            tf.reshape(inputs, (-1, height, width, pair * channels)),
            tf.tile(self.gamma.value, [pair]),
            tf.tile(self.beta.value, [pair]),
            epsilon=self.epsilon,
        )
        for moving, moment in zip((self.moving_mean, self.moving_variance), moments, strict=True):
            moving.assign_add(
                (1 - self.momentum) * (tf.reduce_mean(tf.reshape(moment, (pair, -1)), 0) - moving.value)
            )
        return tf.reshape(outputs, inputs.shape)
