"""One baseline, from clips to scores: augment, split, fit and test."""

import json
import math
import random
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import joblib
import numpy as np
import xgboost

from edge.datasets.clips import TEST, Clip
from edge.datasets.splits import for_testing, for_training, hold_out
from edge.evaluation.baselines.features import SHIFTS_SEMITONES, Image, log_mel, mfcc
from edge.evaluation.classification import Classification
from edge.system.errors import InputError
from edge.system.progress import track
from edge.system.storage import write_atomically

REPORT_FORMAT = 1
TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1
XGBOOST = {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.3, "objective": "multi:softmax"}
"""The paper's settings. The others that it names are XGBoost's defaults."""

ShiftedClip = tuple[Clip, int]
"""A clip, and its pitch shift in semitones."""


@dataclass(frozen=True)
class Baseline:
    """`split` "random" deals out examples after augmenting, so a test clip's twins are trained on."""

    model: Literal["xgboost", "cnn"]
    features: Literal["mel", "mfcc"]
    windows_ms: tuple[int, ...]
    shift: bool = False
    split: Literal["source", "random"] = "source"
    seed: int = 0

    @property
    def name(self) -> str:
        windows = "+".join(map(str, self.windows_ms))
        return f"{self.model}-{self.features}-{windows}ms-{'shifted' if self.shift else 'plain'}-{self.split}"


@dataclass(frozen=True)
class BaselineResult:
    recipe: Baseline
    scores: Classification
    leaked: int
    """Test examples whose source recording was also trained on."""
    cpu_s: float
    """Of fitting and testing, without the features."""
    epochs: float | None

    def summary(self) -> str:
        effort = f"{self.cpu_s:.0f} s of CPU" + (f", {self.epochs:.1f} epochs" if self.epochs else "")
        lines = [f"{self.recipe.name} ({effort})", self.scores.summary()]
        if self.leaked:
            lines.append(
                f"Not a fair figure: {self.leaked} of the {self.scores.total} test examples "
                "come from a recording that was trained on."
            )
        return "\n".join(lines)

    def save(self, folder: Path) -> None:
        """Write a JSON report and the confusion matrix, named after the recipe."""
        self.scores.save_confusion(folder / f"{self.recipe.name}.png", self.recipe.name)
        report = {"format": REPORT_FORMAT, **asdict(self)}
        write_atomically(folder / f"{self.recipe.name}.json", json.dumps(report).encode())


def split_examples(clips: Sequence[Clip], recipe: Baseline) -> tuple[list[ShiftedClip], list[ShiftedClip]]:
    """The examples to train on and to test on."""
    shifts = (0, *SHIFTS_SEMITONES) if recipe.shift else (0,)
    if recipe.split == "random":
        examples = [(clip, semitones) for clip in clips for semitones in shifts]
        random.Random(recipe.seed).shuffle(examples)
        tested = round(TEST_SHARE * len(examples))
        return examples[tested:], examples[:tested]
    if len({clip.split == TEST for clip in clips}) == 2:
        train, test = for_training(clips), for_testing(clips)
    else:
        train, test = hold_out(clips, TEST_SHARE, recipe.seed)
    return [(clip, semitones) for clip in train for semitones in shifts], [(clip, 0) for clip in test]


class Experiment:
    """Runs recipes on one dataset, and keeps their spectrograms for the next recipe."""

    def __init__(self, clips: Sequence[Clip], folder: Path | None = None) -> None:
        """With a `folder`, the spectrograms are kept for later runs too."""
        self._clips = clips
        load, stored = lru_cache(1)(Clip.load), joblib.Memory(folder, verbose=0).cache(log_mel)
        self._log_mel = cache(lambda clip, semitones, windows_ms: stored(load(clip), semitones, windows_ms))

    def run(self, recipe: Baseline, budget_s: float = math.inf) -> BaselineResult:
        """`budget_s` limits the CPU time of the CNN's training."""
        train, test = split_examples(self._clips, recipe)
        validation: list[ShiftedClip] = []
        if recipe.model == "cnn":
            held = set(hold_out([clip for clip, _ in train], VALIDATION_SHARE, recipe.seed)[1])
            validation = [example for example in train if example[0] in held]
            train = [example for example in train if example[0] not in held]
        labels = sorted({clip.label for clip, _ in train})
        if len(labels) < 2 or not test or (recipe.model == "cnn" and not validation):
            raise InputError("a baseline needs two or more classes, with three or more recordings each")
        images, held_out, unseen = (self._images(each, recipe) for each in (train, validation, test))
        targets, held_targets = ([labels.index(clip.label) for clip, _ in e] for e in (train, validation))

        began_s, epochs = time.process_time(), None
        if recipe.model == "xgboost":
            booster = xgboost.XGBClassifier(**XGBOOST, num_class=len(labels))
            predicted = booster.fit(_band_means(images), targets).predict(_band_means(unseen))
        else:
            from edge.evaluation.baselines.network import classify  # TensorFlow takes seconds to load

            predicted, epochs = classify(
                (images, targets), (held_out, held_targets), unseen, budget_s, recipe.seed
            )
        scores = Classification.of([clip.label for clip, _ in test], [labels[i] for i in predicted])
        trained_on = {clip.group for clip, _ in train}
        leaked = sum(clip.group in trained_on for clip, _ in test)
        return BaselineResult(recipe, scores, leaked, time.process_time() - began_s, epochs)

    def _images(self, examples: Sequence[ShiftedClip], recipe: Baseline) -> list[Image]:
        images = [self._log_mel(*example, recipe.windows_ms) for example in track(examples, "Spectrograms")]
        return images if recipe.features == "mel" else [mfcc(image) for image in images]


def _band_means(images: Sequence[Image]) -> np.ndarray:
    return np.stack([image.mean(axis=1, dtype=np.float32).ravel() for image in images])
