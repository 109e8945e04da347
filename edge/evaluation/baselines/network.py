"""The CNN of the paper's Figure 9."""

import time
from collections.abc import Sequence

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from edge.evaluation.baselines.features import Image
from edge.system.progress import track

EPOCHS = 50
# The paper leaves these open.
BATCH = 32
PATIENCE_EPOCHS = 5
DROPOUT = 0.5

Labelled = tuple[Sequence[Image], Sequence[int]]


def classify(
    train: Labelled, validation: Labelled, unseen: Sequence[Image], budget_s: float, seed: int
) -> tuple[NDArray[np.int64], float]:
    """The class of each unseen image by the best epoch, and the epochs that were run.

    Training ends when validation stops improving, or `budget_s` of CPU is spent.
    """
    keras.utils.set_random_seed(seed)
    rng, (images, targets) = np.random.default_rng(seed), train
    sample = np.stack([images[i] for i in rng.permutation(len(images))[:256]]).astype(np.float32)
    # By band, since the first cepstral coefficient is a hundred times the size of the last.
    mean, deviation = sample.mean(axis=(0, 2))[:, None], sample.std(axis=(0, 2))[:, None] + 1e-3
    model = _network(images[0].shape, max(targets) + 1)

    def predict(images: Sequence[Image]) -> NDArray[np.int64]:
        batches = ((np.stack(images[i : i + BATCH]) - mean) / deviation for i in range(0, len(images), BATCH))
        return np.concatenate([model.predict_on_batch(batch).argmax(axis=1) for batch in batches])

    deadline = time.process_time() + budget_s
    best_epoch, most_right, best_weights, seen = 0, -1, model.get_weights(), 0
    for epoch in track(range(EPOCHS), "Training the CNN"):
        for batch in np.split(rng.permutation(len(images)), range(BATCH, len(images), BATCH)):
            inputs = (np.stack([images[i] for i in batch]) - mean) / deviation
            model.train_on_batch(inputs, np.take(targets, batch))
            seen += len(batch)
            if time.process_time() > deadline:
                break
        if (right := int((predict(validation[0]) == validation[1]).sum())) > most_right:
            best_epoch, most_right, best_weights = epoch, right, model.get_weights()
        if time.process_time() > deadline or epoch - best_epoch >= PATIENCE_EPOCHS:
            break
    model.set_weights(best_weights)
    return predict(unseen), seen / len(images)


def _network(shape: tuple[int, ...], classes: int) -> keras.Model:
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
