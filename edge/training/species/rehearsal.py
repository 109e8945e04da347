"""Embeddings of training windows, kept in a bundle so that a new species can be told from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from edge.audio.samples import Floats
from edge.detectors.species.cnn import Cnn
from edge.models.bundle import Arrays, Bundle
from edge.training.logistic import fit_logistic
from edge.training.species.scene import SpeciesScene

FILE = "bank.npz"

_KEPT_OF_A_SPECIES = 60
_RIDGE = 100.0


@dataclass(frozen=True)
class SpeciesRehearsal:
    classes: list[str]
    """The names of the head's rows."""
    embeddings: Floats
    owners: NDArray[np.str_]
    """The class in each window, or "" for none."""

    @classmethod
    def draw(cls, cnn: Cnn, classes: Sequence[str], scene: SpeciesScene, windows: int) -> Self:
        batches = (scene.batch(1, chorus=False) for _ in range(windows))
        rows = [(cnn.embed(each.inputs[0][0]), np.append(each.present, 0.01).argmax()) for each in batches]
        embeddings, owners = zip(*rows, strict=True)
        return cls(list(classes), np.array(embeddings), np.array([*classes, ""])[list(owners)])

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        arrays = bundle.arrays(FILE)
        return cls(arrays["classes"].tolist(), arrays["embeddings"].astype(np.float32), arrays["owners"])

    def to_files(self) -> dict[str, Arrays]:
        embeddings = self.embeddings.astype(np.float16)
        return {FILE: {"classes": np.array(self.classes), "embeddings": embeddings, "owners": self.owners}}

    def teach(self, cnn: Cnn, species: str, row: int, new: Self) -> tuple[Cnn, Self]:
        """Put `species` in the head at `row`, from `new` windows of it and of other sounds.

        What the network knew under that name, it forgets.
        """
        kept = [index for index, name in enumerate(self.classes) if name != species]
        weights, bias, old = cnn.weights[kept], cnn.bias[kept], self.owners != species
        embeddings = np.vstack([self.embeddings[old], new.embeddings])
        owners = np.append(self.owners[old], new.owners)
        logits, own = embeddings @ weights.T + bias, owners == species
        rivals = 0 if cnn.multi_label else np.logaddexp.reduce(logits, axis=1)
        its_weights, its_bias = fit_logistic(embeddings, own, _RIDGE, bias_ridge=1, offset=-rivals)
        # A softmax takes the new species' song from the others by itself. Sigmoids have to be told.
        for rival in np.flatnonzero(cnn.multi_label & (expit(logits[own]).mean(axis=0) > 0.02)):
            as_before = expit(logits[:, rival]) * ~own
            weights[rival], bias[rival] = fit_logistic(embeddings, as_before, _RIDGE, prior=weights[rival])
        weights, bias = np.insert(weights, row, its_weights, 0), np.insert(bias, row, its_bias)
        classes = [self.classes[index] for index in kept]
        classes.insert(row, species)
        stored = own.cumsum() * own <= _KEPT_OF_A_SPECIES
        return replace(cnn, weights=weights, bias=bias), type(self)(
            classes, embeddings[stored], owners[stored]
        )
