"""One baseline, from clips to scores: augment, split, fit and test."""

import json
import math
import random
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from edge.datasets.clips import TEST, Clip
from edge.datasets.splits import for_testing, for_training, hold_out
from edge.evaluation.baselines import boosting
from edge.evaluation.baselines.features import SHIFTS_SEMITONES, Image, log_mel, mfcc
from edge.evaluation.classification import Classification
from edge.system.errors import InputError
from edge.system.progress import track
from edge.system.storage import write_atomically

REPORT_FORMAT = 1
TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1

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
        report = {"format": REPORT_FORMAT, **asdict(self), "scores": self.scores.to_json()}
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

    def __init__(self, clips: Sequence[Clip], cache: Path | None = None) -> None:
        self._clips = clips
        self._cache = cache
        self._log_mels: dict[tuple[ShiftedClip, tuple[int, ...]], Image] = {}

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
        images, validation_images, test_images = (self._images(e, recipe) for e in (train, validation, test))
        targets, validation_targets = ([labels.index(c.label) for c, _ in e] for e in (train, validation))

        began_s, epochs = time.process_time(), None
        if recipe.model == "xgboost":
            predicted = boosting.classify(images, targets, test_images)
        else:
            from edge.evaluation.baselines.network import fit  # TensorFlow takes seconds to load

            network = fit(
                images, targets, validation_images, validation_targets, budget_s=budget_s, seed=recipe.seed
            )
            predicted, epochs = network.classify(test_images), network.epochs
        scores = Classification.of([clip.label for clip, _ in test], [labels[i] for i in predicted])
        trained_on = {clip.group for clip, _ in train}
        leaked = sum(clip.group in trained_on for clip, _ in test)
        return BaselineResult(recipe, scores, leaked, time.process_time() - began_s, epochs)

    def _images(self, examples: Sequence[ShiftedClip], recipe: Baseline) -> list[Image]:
        windows_ms = recipe.windows_ms
        shifts_due: dict[Clip, list[int]] = {}
        for clip, semitones in examples:
            if ((clip, semitones), windows_ms) not in self._log_mels:
                shifts_due.setdefault(clip, []).append(semitones)
        for clip, shifts in track(shifts_due.items(), "Spectrograms"):
            samples = clip.load()
            for semitones in shifts:
                image = log_mel(samples, semitones, windows_ms, self._cache)
                self._log_mels[(clip, semitones), windows_ms] = image
        images = [self._log_mels[example, windows_ms] for example in examples]
        return images if recipe.features == "mel" else [mfcc(image) for image in images]
