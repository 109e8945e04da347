"""What a bundle keeps for fine-tuning: float weights, and embeddings of training windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.models.bundle import Arrays, Bundle
from edge.models.runner import Floats
from edge.training.sounds.network import EMBEDDING, MOMENTS, Network, build_network

FILE = "tuning.npz"
WINDOWS = 1400

# Four bits on a square-root scale are enough to rehearse on, and keep the bundle small.
_LEVELS = 15


@dataclass(frozen=True)
class Memory:
    network: Network
    outputs: tuple[str, ...]
    """The bundle's labels, then those that the network learned only as look-alikes."""
    embeddings: Floats

    def to_arrays(self) -> Arrays:
        roots = np.sqrt(self.embeddings)
        unit = np.quantile(roots.max(axis=(1, 2)), 0.98, axis=0) / _LEVELS + 1e-6
        weights = self.network.trunk.get_weights() + self.network.head.get_weights()
        return {
            "outputs": np.array(self.outputs),
            "embeddings": np.rint(roots / unit).clip(0, 255).astype(np.uint8),
            "unit": unit.astype(np.float32),
            # Kernels are nearly all of the size, and lose nothing at half precision.
            **{
                f"weight_{i}": w.astype(np.float16 if w.ndim > 1 else np.float32)
                for i, w in enumerate(weights)
            },
        }

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        arrays = bundle.arrays(FILE)
        outputs = tuple(arrays["outputs"].tolist())
        network = build_network(len(outputs))
        for index, weight in enumerate(network.trunk.weights + network.head.weights):
            weight.assign(arrays[f"weight_{index}"].astype(np.float32))
        embeddings = (arrays["embeddings"] * arrays["unit"]) ** 2
        return cls(network, outputs, embeddings.reshape(-1, MOMENTS, 1, EMBEDDING))
