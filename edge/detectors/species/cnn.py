"""The small CNN: an int8 network that embeds a window, and a linear head that names it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from edge.audio.samples import Floats, Samples
from edge.detectors.species.features import features, mel_power
from edge.models.bundle import Arrays, Bundle
from edge.models.runner import Runner

NETWORK_FILE = "cnn.tflite"
HEAD_FILE = "head.npz"


@dataclass(frozen=True)
class Cnn:
    """The head's rows are the bundle's species, then the sounds that it learnt to tell from them.

    The head stays outside the network so that a species can be added without TensorFlow.
    """

    network: bytes
    weights: Floats  # (classes, embedding)
    bias: Floats  # (classes,)
    multi_label: bool = True
    """Each class has a sigmoid of its own. In a bundle of format 1 the classes share a softmax."""

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self | None:
        """None for a bundle of HMMs alone."""
        if NETWORK_FILE not in bundle.manifest.sha256:
            return None
        head = bundle.arrays(HEAD_FILE)
        return cls(
            bundle.read(NETWORK_FILE), head["weights"], head["bias"], bundle.manifest.settings["format"] > 1
        )

    def to_files(self) -> dict[str, bytes | Arrays]:
        return {NETWORK_FILE: self.network, HEAD_FILE: {"weights": self.weights, "bias": self.bias}}

    def __getstate__(self) -> dict[str, object]:
        """A worker loads the network for itself."""
        return {name: value for name, value in vars(self).items() if name != "embed"}

    @cached_property
    def embed(self) -> Runner:
        return Runner(self.network)

    def probabilities(self, window: Samples) -> Floats:
        """Of each class, for `WINDOW` samples."""
        logits = self.weights @ self.embed(features(mel_power(window))) + self.bias
        if self.multi_label:
            return np.asarray(np.exp(-np.logaddexp(0, -logits)))
        odds: Floats = np.exp(logits - logits.max())
        odds /= odds.sum()
        return odds
