"""The CNN of the paper's Figure 9."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
from numpy.typing import NDArray

from edge.evaluation.baselines.features import Image
from edge.system.progress import track

EPOCHS = 50
# The paper leaves these open.
BATCH = 32
PATIENCE_EPOCHS = 5
DROPOUT = 0.5


@dataclass(frozen=True)
class PaperCnn:
    """A fitted CNN, with the scale of its input and the epochs that it ran for."""

    model: keras.Model
    mean: NDArray[np.float32]
    deviation: NDArray[np.float32]
    epochs: float = 0.0

    def scaled(self, images: Sequence[Image]) -> NDArray[np.float32]:
        return (np.stack(images).astype(np.float32) - self.mean) / self.deviation

    def classify(self, images: Sequence[Image]) -> NDArray[np.int64]:
        batches = (self.scaled(images[i : i + BATCH]) for i in range(0, len(images), BATCH))
        return np.concatenate([self.model.predict_on_batch(batch).argmax(axis=1) for batch in batches])


def build(shape: tuple[int, ...], classes: int) -> keras.Model:
    """The layers of Figure 9, compiled."""
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input(shape),
            layers.Conv2D(24, 6, activation="relu"),
            layers.MaxPooling2D((4, 2)),
            layers.Conv2D(48, 5, activation="relu", padding="same"),
            layers.MaxPooling2D((4, 2), padding="same"),
            *(
                layers.Conv2D(filters, kernel, activation="relu", padding="same")
                for filters, kernel in [(48, 5), (60, 4), (72, 4), (80, 3), (80, 3)]
            ),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dropout(DROPOUT),
            layers.Dense(classes, activation="softmax"),
        ]
    )
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    return model


def fit(
    images: Sequence[Image],
    targets: Sequence[int],
    validation_images: Sequence[Image],
    validation_targets: Sequence[int],
    *,
    budget_s: float = math.inf,
    seed: int = 0,
) -> PaperCnn:
    """Train until validation stops improving or `budget_s` of CPU is spent; keep the best epoch."""
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    sample = np.stack([images[i] for i in rng.permutation(len(images))[:256]]).astype(np.float32)
    # By band, since the first cepstral coefficient is a hundred times the size of the last.
    mean, deviation = sample.mean(axis=(0, 2))[:, None], sample.std(axis=(0, 2))[:, None] + 1e-3
    model = build(images[0].shape, max(targets) + 1)
    network = PaperCnn(model, mean, deviation)

    deadline = time.process_time() + budget_s
    best_epoch, best_hits, best_weights, seen = 0, -1, model.get_weights(), 0
    for epoch in track(range(EPOCHS), "Training the CNN"):
        for batch in np.split(rng.permutation(len(images)), range(BATCH, len(images), BATCH)):
            model.train_on_batch(network.scaled([images[i] for i in batch]), np.take(targets, batch))
            seen += len(batch)
            if time.process_time() > deadline:
                break
        hits = int((network.classify(validation_images) == validation_targets).sum())
        if hits > best_hits:
            best_epoch, best_hits, best_weights = epoch, hits, model.get_weights()
        if time.process_time() > deadline or epoch - best_epoch >= PATIENCE_EPOCHS:
            break
    model.set_weights(best_weights)
    return PaperCnn(model, mean, deviation, seen / len(images))
