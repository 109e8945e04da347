"""Embeddings of training windows, kept in a bundle so that a new species can be told from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.detectors.species.cnn import Cnn
from edge.models.bundle import Arrays, Bundle
from edge.models.runner import Floats
from edge.training.species.mixer import Mixer

BANK_FILE = "bank.npz"

_WINDOWS = 4000


@dataclass(frozen=True)
class Bank:
    classes: tuple[str, ...]
    """The names of the head's rows."""
    embeddings: Floats
    owners: NDArray[np.str_]
    """The class that is loudest in each window."""

    @classmethod
    def draw(cls, cnn: Cnn, classes: Sequence[str], mixer: Mixer) -> Self:
        examples = (mixer.batch(1) for _ in range(min(_WINDOWS, 60 * len(classes))))
        pairs = [(cnn.embed(inputs[0]), classes[int(targets.argmax())]) for inputs, targets in examples]
        return cls(
            tuple(classes), np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs])
        )

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        arrays = bundle.arrays(BANK_FILE)
        return cls(
            tuple(arrays["classes"].tolist()), arrays["embeddings"].astype(np.float32), arrays["owners"]
        )

    def to_files(self) -> dict[str, bytes | Arrays]:
        embeddings = self.embeddings.astype(np.float16)
        return {
            BANK_FILE: {"classes": np.array(self.classes), "embeddings": embeddings, "owners": self.owners}
        }
