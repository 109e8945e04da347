"""How likelihoods become scores. A bundle stores these beside its HMMs."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edge.system.errors import InputError


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Blend(_Stored):
    """How frames, traits and notes add up to an utterance's log-likelihood."""

    mixture: bool = True
    """A species' likelihood sums its elements' by their shares. Otherwise it is the best element's."""
    frame_weight: float = Field(default=2.0, gt=0)
    """On the Viterbi score per frame. Frames overlap, so a note is worth about two of them."""
    trait_weight: float = Field(default=0.4, ge=0)
    stranger: float = Field(default=0.5, ge=0)
    """The odds that a note is another bird's. It limits what one note can say against a species."""
    loudness_power: float = Field(default=0.3, ge=0)
    """A note counts by its amplitude, and by its amplitude over the noise, each to this power."""
    duration_power: float = Field(default=0.25, ge=0)


PAPER_BLEND = Blend(
    mixture=False, frame_weight=1, trait_weight=0, stranger=0, loudness_power=0, duration_power=1
)


class Scheme(_Stored):
    """One of the paper's ways to score an utterance."""

    best: int | None = Field(default=None, ge=1)
    """The cohort is this many best-fitting other species; None takes them all."""
    gamma: float = Field(default=3.0, gt=0, le=100)
    norm: Literal["none", "z", "t"] = "none"
    outlier_penalty: float = Field(default=0.0, ge=0)
    """K of equation 2."""
    outlier_shift: float = -29.0
    """α: the log-likelihood under which an utterance is more outlier than bird."""
    outlier_slope: float = Field(default=1.0, gt=0)
    """β."""

    def __str__(self) -> str:
        parts = [f"best {self.best}" if self.best else "all", f"γ={self.gamma:g}"]
        if self.norm != "none":
            parts.append(f"{self.norm}-norm")
        if self.outlier_penalty:
            parts.append("outlier compensation")
        return ", ".join(parts)


def parse_scheme(text: str) -> Scheme:
    """From text such as `best=3,gamma=6,norm=t`. The outlier compensation is fitted, not chosen."""
    pairs = (part.partition("=") for part in text.lower().split(","))
    values = {name.strip(): value.strip() for name, _, value in pairs}
    advice = (
        f"scheme {text!r}: give any of best=N, gamma=G (up to 100) and norm=none|z|t, with commas between"
    )
    if not values.keys() <= {"best", "gamma", "norm"}:
        raise InputError(advice)
    try:
        return Scheme.model_validate(values)
    except ValidationError as error:
        raise InputError(advice) from error


# The order decides a tie on validation.
SCHEMES = (
    Scheme(),
    Scheme(gamma=1),
    Scheme(gamma=6),
    Scheme(gamma=1, best=1),
    Scheme(gamma=1, best=3),
    Scheme(gamma=1, best=10),
    Scheme(norm="z"),
    Scheme(gamma=1, norm="t"),
    Scheme(gamma=1, norm="t", best=3),
)
