"""From BirdNET 2.4's logits, and the bundle's where it knows the species, to calibrated log-odds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from edge.audio.samples import Floats

WEIGHTS_FILE = Path(__file__).with_name("fusion.json")
FORMAT = 1

OWN_LIMITS = (-9.0, 3.0)
_USUAL_LEVEL = -15.0
_SUPPORT_LIMITS, _MOST_DISSENT = (-4.0, 2.0), 3.0


def predictors(logits: Floats) -> dict[str, Floats]:
    """For each class, from one span's `logits` (rows, classes)."""
    mean = logits.mean(axis=0)
    second, first = np.argpartition(mean, -2)[-2:]
    odds = np.exp(mean - mean[first])
    rivals = np.full_like(mean, mean[first] + np.log(odds.sum()))
    rivals[first] = mean[second] + np.log(np.exp(np.delete(mean, first) - mean[second]).sum())
    return {
        "bias": np.ones_like(mean),
        "logit": mean,
        # A short call is diluted by the rest of the window.
        "peak": logits.max(axis=0) - mean,
        # A faint bird gets a low logit, but so then does every other class.
        "rivals": rivals,
        # A clear sound drives all the other classes far down, and a faint one does not.
        "level": np.full_like(mean, mean.mean() - _USUAL_LEVEL),
    }


def rough_logits(values: Mapping[str, Floats], whole: bool) -> Floats:
    """Log-odds from one span alone, by which windows and excerpts can be compared."""
    rough = (0.7 if whole else 0.5) * (values["logit"] - values["rivals"] * 2 / 3) - 1.3
    return np.asarray(rough, np.float32)


def context(rough: Floats, recent: Sequence[Floats], adjacent: Sequence[Floats]) -> dict[str, Floats]:
    """More predictors, from the rough logits of a span and of the other spans round it."""
    least, most = _SUPPORT_LIMITS
    return {
        "support": np.max([np.full_like(rough, least), *recent], axis=0).clip(max=most) - least,
        "agreement": (np.mean([rough, *adjacent], axis=0) - rough).clip(-_MOST_DISSENT, _MOST_DISSENT),
    }


@dataclass(frozen=True)
class BirdNetFusion:
    """All species share the weights. `threshold` is the default for species that the bundle knows too."""

    weights: Mapping[str, Mapping[str, float]]
    """By `case_of`, then by predictor."""
    threshold: float

    @classmethod
    def shipped(cls) -> Self:
        stored = json.loads(WEIGHTS_FILE.read_bytes())
        return cls(stored["weights"], stored["threshold"])

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "threshold": self.threshold, "weights": self.weights}, indent=1)

    def logits(self, values: Mapping[str, Floats], whole: bool) -> Floats:
        """What BirdNET is sure of in a whole window stands, whatever else was heard."""
        weights = self.weights[case_of(whole, "own" in values)]
        fused = np.asarray(sum(weight * values[name] for name, weight in weights.items()), np.float32)
        return np.maximum(fused, np.where(values["logit"] > 0, values["logit"], -np.inf)) if whole else fused


def case_of(whole: bool, with_bundle: bool) -> str:
    return ("window" if whole else "excerpt") + (" with the bundle" if with_bundle else "")
