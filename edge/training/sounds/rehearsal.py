"""What a bundle keeps of each network for fine-tuning: float weights, and embeddings of training windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.audio.samples import Floats
from edge.detectors.sounds.network import network_files
from edge.models.bundle import Arrays, Bundle
from edge.system.progress import track
from edge.training.sounds.network import EMBEDDING, MOMENTS, SoundNetwork, build_network
from edge.training.sounds.scenes import SoundScenes
from edge.training.trainer import BATCH

WINDOWS = 1056

# Four bits on a square-root scale are enough to rehearse on, and keep the bundle small.
_LEVELS = 15


def tuning_file(index: int) -> str:
    return network_files(index)[0].replace("trunk", "tuning").replace("tflite", "npz")


@dataclass(frozen=True)
class TrainedNetwork:
    network: SoundNetwork
    outputs: tuple[str, ...]
    """The bundle's labels, and those that the network learned only as look-alikes."""
    embeddings: Floats
    trunk: bytes
    """In int8. Fine-tuning leaves it as it is."""

    def to_arrays(self) -> Arrays:
        roots = np.sqrt(self.embeddings)
        unit = np.quantile(roots.max(axis=(1, 2)), 0.98, axis=0) / _LEVELS + 1e-6
        return {
            "outputs": np.array(self.outputs),
            "embeddings": np.rint(roots / unit).clip(0, 255).astype(np.uint8),
            "unit": unit.astype(np.float32),
            # Kernels are nearly all of the size, and lose nothing at half precision.
            **{
                f"weight_{i}": w.astype("f2" if w.ndim > 1 else "f4")
                for i, w in enumerate(self.network.weights)
            },
        }

    @classmethod
    def of(cls, bundle: Bundle, index: int) -> Self:
        arrays = bundle.arrays(tuning_file(index))
        outputs = tuple(arrays["outputs"].tolist())
        weights = [values for name, values in arrays.items() if name.startswith("weight_")]
        embeddings = ((arrays["embeddings"] * arrays["unit"]) ** 2).reshape(-1, MOMENTS, 1, EMBEDDING)
        trunk = bundle.read(network_files(index)[0])
        return cls(build_network(len(outputs), weights), outputs, embeddings, trunk)


def embed_scenes(network: SoundNetwork, scenes: SoundScenes, batches: int) -> list[Floats]:
    """The trunk's embeddings of fresh windows, with their `present` and `known`."""
    drawn = (scenes.batch(BATCH) for _ in track(range(batches), "Mixing"))
    parts = [(network.trunk.predict_on_batch(list(b.inputs)), b.present, b.known) for b in drawn]
    return [np.concatenate(part) for part in zip(*parts, strict=True)]
