"""The one training loop. It takes up an interrupted run from its last checkpoint."""

import io
import logging
import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from edge.audio.samples import Floats
from edge.system.progress import track
from edge.system.storage import write_atomically
from edge.training.mixer import Batch

log = logging.getLogger(__name__)

BATCH = 48
Loss = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
"""From logits, and a batch's `present` and `known`."""

_WEIGHT_DECAY = 0.1
_CHECKPOINT_S = 60
_REPORT_STEPS = 500


class ConvolutionMuon(keras.optimizers.Muon):  # type: ignore[misc]
    """Keras leaves all but dense kernels to AdamW. A convolution's kernel is a matrix too, once flattened."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) < 2 or "logits" in variable.path

    def zeropower_via_newtonschulz5(self, x: tf.Tensor, steps: int) -> tf.Tensor:
        matrix = super().zeropower_via_newtonschulz5(tf.reshape(x, (-1, x.shape[-1])), steps)
        return tf.reshape(matrix * 0.2 * max(matrix.shape) ** 0.5, x.shape)


class Trainer:
    """Trains a model from a batch's inputs to logits, whose last layer is named `logits`."""

    def __init__(
        self, model: keras.Model, loss: Loss, steps: int, checkpoint: Path | None = None, rate: float = 0.006
    ) -> None:
        self.steps = steps
        self._rate, self._checkpoint = rate, checkpoint
        weights = model.trainable_weights
        self._optimiser = ConvolutionMuon(
            rate,
            weight_decay=_WEIGHT_DECAY,
            adam_weight_decay=_WEIGHT_DECAY,
            adam_beta_2=0.99,
            momentum=0.92,
            rms_rate=None,
        )
        self._optimiser.exclude_from_weight_decay([each for each in weights if len(each.shape) < 2])
        self._optimiser.build(weights)
        self._state = [*model.weights, *self._optimiser.variables]
        if checkpoint and checkpoint.exists():
            with np.load(checkpoint) as saved:
                for variable, values in zip(self._state, saved.values(), strict=True):
                    variable.assign(values)
            log.info("going on from step %d of %d", self.step, steps)

        def learn(inputs: list[tf.Tensor], present: tf.Tensor, known: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                logits = model(inputs if len(inputs) > 1 else inputs[0], training=True)
                cost = loss(logits, present, known)
            self._optimiser.apply(tape.gradient(cost, weights), weights)
            return [cost, logits]

        self._learn = tf.function(learn)

    @property
    def step(self) -> int:
        return int(self._optimiser.iterations)

    def train(
        self,
        draw: Callable[[int], Batch],
        until: float = 1,
        on_logits: Callable[[Batch, Floats], None] = lambda *_: None,
    ) -> None:
        """Go on until this share of the steps is done, on batches of the size that `draw` is asked for."""
        costs, saved_at, last = [], time.monotonic(), round(until * self.steps)
        for step in track(range(self.step, last), "Training"):
            batch = draw(BATCH)
            self._optimiser.learning_rate = self._rate * _pace(step, self.steps)
            cost, logits = self._learn(list(batch.inputs), batch.present, batch.known)
            on_logits(batch, logits.numpy())
            costs.append(float(cost))
            if (step + 1) % _REPORT_STEPS == 0:
                log.info("step %d of %d: loss %.3f", step + 1, self.steps, np.mean(costs[-_REPORT_STEPS:]))
            if self._checkpoint and (step + 1 == last or time.monotonic() - saved_at > _CHECKPOINT_S):
                buffer, saved_at = io.BytesIO(), time.monotonic()
                np.savez(buffer, *(variable.numpy() for variable in self._state))
                self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._checkpoint, buffer.getvalue())


def _pace(step: int, steps: int) -> float:
    """A short rise, a plateau, and a long fall to nothing, which averages out the steps' noise."""
    return min((step + 1) / min(60, steps / 4), 1, (steps - step) / (0.75 * steps))
