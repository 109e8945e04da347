"""From the network's logits to calibrated log-odds."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from edge.models.bundle import Bundle
from edge.system.errors import InputError


class Calibration(BaseModel):
    """The `settings` of a sounds bundle: scale × logit + bias, for each label."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    features: Literal[1] = 1
    """The version of `edge.detectors.sounds.features` that the network was trained on."""
    scale: tuple[float, ...]
    bias: tuple[float, ...]

    @classmethod
    def identity(cls, labels: Sequence[str]) -> Self:
        return cls(scale=(1.0,) * len(labels), bias=(0.0,) * len(labels))

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        try:
            calibration = cls.model_validate(bundle.manifest.settings)
        except ValidationError as error:
            raise InputError(
                f"{bundle.path} is damaged or from a newer version; train it again, or upgrade forest-edge"
            ) from error
        if not len(calibration.scale) == len(calibration.bias) == len(bundle.manifest.labels):
            raise InputError(f"{bundle.path}: its labels do not match its network; train it again")
        return calibration
