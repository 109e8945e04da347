"""Everything that a species bundle holds for the node, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edge.audio.samples import Floats
from edge.detectors.species.cnn import Cnn
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.predictors import CNN_PREDICTORS, HMM_PREDICTORS, WindowPredictors
from edge.models.bundle import Arrays, Bundle
from edge.system.errors import InputError

FORMAT = 2
"""2 adds the multi-label CNN."""
HMM_FILE = "hmm.npz"
_UNHEARD, _NO_HIT = -3.5, -0.5  # log-odds


@dataclass(frozen=True)
class Fusion:
    """Log-odds as a weighted sum of predictors. All species share the weights, so a new one needs none."""

    weights: Mapping[str, float]

    def logits(self, window: WindowPredictors) -> Floats:
        logits = np.asarray(sum(w * window.values[name] for name, w in self.weights.items()), np.float32)
        if "cnn_share" in self.weights:  # with so much from the past, the noise after a song could be a hit
            logits[(window.values["cnn_window"] < _UNHEARD) & (logits > _NO_HIT)] = _NO_HIT
        return logits


@dataclass(frozen=True)
class SpeciesModels:
    hmms: HmmSet
    cnn: Cnn | None
    fusion: Fusion

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        settings = bundle.manifest.settings
        try:
            if settings["format"] > FORMAT:
                raise InputError(f"{bundle.path} is from a newer version; upgrade forest-edge to read it")
            hmms = HmmSet.from_stored(bundle.manifest.labels, bundle.arrays(HMM_FILE), settings["hmm"])
            cnn = Cnn.from_bundle(bundle)
            weights = {name: float(weight) for name, weight in dict(settings["fusion"]).items()}
            if not weights or not weights.keys() <= {
                "bias",
                *HMM_PREDICTORS,
                *(CNN_PREDICTORS if cnn else ()),
            }:
                raise ValueError("the fusion weighs no predictors, or unknown ones")
            return cls(hmms, cnn, Fusion(weights))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{bundle.path} is damaged ({error!r}); copy or train it again") from error

    def to_settings(self) -> dict[str, Any]:
        needed = FORMAT if self.cnn and self.cnn.multi_label else 1
        return {"format": needed, "hmm": self.hmms.to_settings(), "fusion": dict(self.fusion.weights)}

    def to_files(self) -> dict[str, bytes | Arrays]:
        return {HMM_FILE: self.hmms.to_arrays(), **(self.cnn.to_files() if self.cnn else {})}
