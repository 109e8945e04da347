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
_ADJACENT_S, _FADING_S, _ROOT = 3.0, 15.0, 0.3
_SOFTENING = 0.6


def predictors(logits: Floats) -> dict[str, Floats]:
    """For each class, from one span's `logits` (rows, classes)."""
    mean = logits.mean(axis=0)
    second, first = np.argpartition(mean, -2)[-2:]
    odds = np.exp(mean - mean[first])
    rivals = np.full_like(mean, mean[first] + np.log(odds.sum()))
    rivals[first] = mean[second] + np.log(np.exp(np.delete(mean, first) - mean[second]).sum())
    softened = np.exp(_SOFTENING * (logits - logits.max(axis=1, keepdims=True)))
    return {
        "bias": np.ones_like(mean),
        "logit": mean,
        # A short call is diluted by the rest of the window, but wins its own stretch of it.
        "share": np.log((softened / softened.sum(axis=1, keepdims=True)).mean(axis=0) + 1e-9),
        # A faint bird gets a low logit, but so then does every other class.
        "rivals": rivals,
        # A clear sound drives all the other classes far down, and a faint one does not.
        "level": np.full_like(mean, mean.mean() - _USUAL_LEVEL),
    }


def rough_logits(values: Mapping[str, Floats], whole: bool) -> Floats:
    """Log-odds from one span alone, by which windows and excerpts can be compared."""
    rough = (0.7 if whole else 0.5) * (values["logit"] - values["rivals"] * 2 / 3) - 1.3
    return np.asarray(rough, np.float32)


def context(rough: Floats, others: Sequence[tuple[float, Floats]]) -> dict[str, Floats]:
    """More predictors, from the rough logits of a span, and of `others` with their seconds from it."""
    gaps_s, rows = zip((0, rough), *others, strict=True)
    every, apart_s = np.array(rows), np.maximum(gaps_s, 0, dtype=np.float32)
    least, most = _SUPPORT_LIMITS
    nearness = np.exp(-apart_s / _FADING_S)
    return {
        "support": every[1:].max(axis=0, initial=least).clip(max=most) - least,
        "agreement": (every[apart_s <= _ADJACENT_S].mean(axis=0) - rough).clip(-_MOST_DISSENT, _MOST_DISSENT),
        # A mean of roots, so that several fair spans count for more than one sure one.
        "recent": np.log(nearness @ (1 + np.exp(-every.clip(-60))) ** -_ROOT / nearness.sum()) / _ROOT,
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
