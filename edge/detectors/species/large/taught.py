"""A taught species: one linear output on the large model's embedding, stored as JSON."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edge.audio.samples import Floats
from edge.detectors.species.large.model import LargeModel, ModelOutput, hiss
from edge.models.bundle import LONGEST_LABEL
from edge.system.errors import InputError

_Name = Annotated[str, Field(min_length=1, max_length=LONGEST_LABEL)]
_SAME_MODEL = 0.98  # the cosine that two exports of one network reach


class Scaling(BaseModel):
    """From a score to log-odds."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    slope: float
    bias: float


class TaughtSpecies(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    format: Literal[1] = 1
    label: _Name
    common_name: _Name
    window: Scaling
    excerpt: Scaling
    weights: tuple[float, ...]
    fingerprint: tuple[float, ...]
    """The model's embedding of a fixed noise. The weights mean nothing to another model."""

    def logit(self, features: Floats, whole: bool) -> float:
        scaling = self.window if whole else self.excerpt
        return scaling.slope * float(features @ self.weights) + scaling.bias

    @classmethod
    def read(cls, path: Path, fingerprint: Floats) -> Self:
        try:
            taught = cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"second_opinion.taught: {path}: {error.strerror}") from error
        except ValidationError as error:
            raise InputError(
                f"{path} is damaged, or from a newer version; copy it again, or repeat `forest-edge teach`"
            ) from error
        fits = len(taught.fingerprint) == len(taught.weights) == len(fingerprint)
        if not fits or fingerprint @ np.array(taught.fingerprint) < _SAME_MODEL:
            raise InputError(
                f"{path} was taught to another model; take it out of second_opinion.taught, and teach anew"
            )
        return taught


def features_of(output: ModelOutput) -> Floats:
    """A unit vector, so that a window and an excerpt of one call look alike."""
    embedding = output.embeddings.mean(axis=0)
    features: Floats = embedding / (np.linalg.norm(embedding) + np.float32(1e-12))
    return features


def fingerprint_of(model: LargeModel) -> Floats:
    return features_of(model.run(hiss(model.window)))
