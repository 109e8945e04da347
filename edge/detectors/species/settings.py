"""The YAML section that brings in a user's own model as the second opinion."""

from typing import Annotated

from pydantic import Field

from edge.system.settings import Section, SitePath


class SecondOpinion(Section):
    """A BirdNET-format TFLite classifier, which hears only the best windows."""

    model: SitePath
    """The `.tflite` file: 48 kHz audio in, one logit for each label out."""
    labels: SitePath
    """One `Scientific name_Common name` a line, in the model's order."""
    species_list: SitePath | None = None
    """In the same form: the species that live here. Without it, the model may name any."""
    max_share: Annotated[float, Field(ge=0.01, le=1)] = 0.15
    """The CPU budget: the share of a stream's audio that the model may hear."""
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.8
    """The default confidence for an alert on a species that only this model knows."""
