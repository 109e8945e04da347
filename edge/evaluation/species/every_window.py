"""The second opinion alone, on consecutive windows: what choosing windows is measured against."""

import numpy as np

from edge.audio.samples import Samples
from edge.detectors.evidence import Evidence
from edge.detectors.species.large.classes import ClassMap
from edge.detectors.species.large.model import LargeModel
from edge.detectors.species.settings import SecondOpinion


class EveryWindow:
    def __init__(self, settings: SecondOpinion) -> None:
        self._model = LargeModel(settings, embeddings=bool(settings.taught))
        self._classes = ClassMap(settings, self._model, ())
        self.labels = self._classes.labels
        self._blocks: list[Samples] = []

    def push(self, samples: Samples) -> list[Evidence]:
        self._blocks.append(samples.copy())
        return []

    def flush(self) -> list[Evidence]:
        samples, self._blocks = np.concatenate([np.empty(0, np.float32), *self._blocks]), []
        length = self._model.window
        # A last window that is under half full is dropped, as BirdNET's own tools do.
        starts = range(0, max(len(samples) - length // 2 + 1, min(len(samples), 1)), length)
        return [self._judge(at, samples[at : at + length]) for at in starts]

    def _judge(self, start: int, window: Samples) -> Evidence:
        output = self._model.run(window)
        logits = self._classes.by_label(output.logits.mean(axis=0), output)
        return Evidence(start, start + len(window), start, logits)
