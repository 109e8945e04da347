"""The YAML section that brings in a large model as the second opinion."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from edge.system.settings import OneOrMany, Section, SitePath

Outputs = Literal["logits", "probabilities", "softmax"]


class SecondOpinion(Section):
    """A TFLite classifier of waveforms, such as BirdNET, which hears the windows that its budget allows."""

    model: SitePath
    """The `.tflite` file: audio in, one number for each label out."""
    labels: SitePath
    """One label a line, in the model's order, as a rule `Scientific name_Common name`."""
    species_list: SitePath | None = None
    """In the same form: the species that live here. It takes the place of the range model."""
    max_share: Annotated[float, Field(ge=0.01, le=1)] = 0.15
    """The CPU budget: the share of the audio that the model hears in the long run. 1 is all of it."""
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.8
    """The default confidence for an alert on a species that only this model knows."""
    range_model: SitePath | None = None
    """BirdNET's model of where and when each species is seen. Without it, the one beside `model`."""
    range_threshold: Annotated[float, Field(ge=0, lt=1)] = 0.03
    """A species that the range model rates lower, at the node's place and week, is not reported."""
    taught: Annotated[tuple[SitePath, ...], OneOrMany, Field(max_length=200)] = ()
    """Files from `forest-edge teach`."""
    sample_rate_hz: Annotated[int, Field(ge=4000, le=96_000)] | None = None
    """Needed where the length of the model's input does not tell."""
    window_s: Annotated[float, Field(ge=0.5, le=10)] | None = None
    """For a model that takes audio of any length. Without it, 3."""
    outputs: Outputs | None = None
    """`softmax` is for logits that need one. Without the key, the model's output for noise tells."""

    @property
    def files(self) -> list[Path]:
        """Those that decide what the model says."""
        return [self.model, self.labels, *filter(None, [self.species_list]), *self.taught]
