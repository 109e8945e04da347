"""The paper's XGBoost, on each band's mean over time."""

from collections.abc import Sequence

import numpy as np
import xgboost
from numpy.typing import NDArray

from edge.evaluation.baselines.features import Image

ROUNDS = 100
PARAMETERS = {
    "objective": "multi:softmax",
    "max_depth": 6,
    "learning_rate": 0.3,
    "subsample": 1,
    "colsample_bytree": 1,
    "min_child_weight": 1,
}


def classify(images: Sequence[Image], targets: Sequence[int], unseen: Sequence[Image]) -> NDArray[np.int64]:
    """Fit to the images, and return the class of each unseen one."""
    booster = xgboost.train(
        {**PARAMETERS, "num_class": max(targets) + 1}, xgboost.DMatrix(_means(images), targets), ROUNDS
    )
    return np.asarray(booster.predict(xgboost.DMatrix(_means(unseen))), np.int64)


def _means(images: Sequence[Image]) -> NDArray[np.float32]:
    return np.stack([image.mean(axis=1, dtype=np.float32).ravel() for image in images])
