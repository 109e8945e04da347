"""The sections that say what to listen for."""

import dataclasses
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from edge.detectors.species.settings import SecondOpinion
from edge.pipeline.rules import Rule
from edge.pipeline.schedule import Window
from edge.system.settings import OneOrMany, Section, SitePath

ALL_SPECIES = "species"
"""The key of `detect` whose settings hold for every species."""


def _checked_window(text: str) -> str:
    Window.parse(text)
    return text


def _a_confidence(threshold: float) -> float:
    if not 0 < threshold <= 1:
        raise ValueError("a threshold is a confidence above 0 and at most 1, such as 0.8")
    return threshold


_Seconds = Annotated[float, Field(ge=0, le=86_400)]
_Threshold = Annotated[float, AfterValidator(_a_confidence)]


class Detect(Section):
    """One label's entry. What it leaves out keeps its default."""

    enabled: bool | None = None
    threshold: _Threshold | None = None
    possible_threshold: _Threshold | None = None
    hits: Annotated[int, Field(ge=1, le=100)] | None = None
    within_s: Annotated[float, Field(ge=1, le=86_400)] | None = None
    quiet_s: Annotated[float, Field(ge=1, le=86_400)] | None = None
    update_s: _Seconds | None = None
    resume_s: Annotated[float, Field(ge=1, le=86_400)] | None = None
    listen: (
        Annotated[
            tuple[Annotated[str, AfterValidator(_checked_window)], ...], OneOrMany, Field(max_length=24)
        ]
        | None
    ) = None

    def over(self, general: Self) -> Self:
        return general.model_copy(update=self.model_dump(exclude_none=True))

    def applied_to(self, rule: Rule) -> Rule:
        return dataclasses.replace(rule, **self.model_dump(exclude_none=True, exclude={"enabled", "listen"}))

    @property
    def windows(self) -> tuple[Window, ...]:
        return tuple(Window.parse(text) for text in self.listen or ())


class SoundsSettings(Section):
    bundle: SitePath | None = None


class SpeciesSettings(Section):
    bundle: SitePath | None = None
    watch: Annotated[tuple[str, ...], OneOrMany] | None = None
    outside_region: bool = False
    second_opinion: SecondOpinion | None = None
