"""What can be said of where a shot came from."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, Self

from edge.station.location.plane import Plane, Position, apart_m

EARSHOT_M = 2000
"""A gun is taken to be this near to the node that heard it first."""

Shape = Literal["point", "unconfirmed", "ambiguous", "area"]
"""In order of worth. `unconfirmed`: one place fits, but so could two guns that each reached other nodes."""


@dataclass(frozen=True)
class Circle:
    latitude: float
    longitude: float
    radius_m: float

    @property
    def centre(self) -> Position:
        return self.latitude, self.longitude


@dataclass(frozen=True)
class Location:
    """The gun lies within `radius_m` with a probability of 95%. Only a point's centre is a place to go."""

    shape: Shape
    latitude: float
    longitude: float
    radius_m: float
    time_ms: int
    """When the first round was fired; for an area, when it was first heard."""
    hearers: int
    rounds: int
    candidates: tuple[Circle, ...] = ()
    """The places that fit an ambiguous location, the likeliest first. If unconfirmed, the one-gun circle."""
    line: tuple[Position, ...] = ()
    """For an area with two timed hearers, the curve on which the gun lies."""

    @classmethod
    def around(cls, hearers: Sequence[Position], time_ms: int) -> Self:
        """The area from which all of these could hear a shot."""
        plane = Plane(hearers[0])
        east_m, north_m = zip(*map(plane.metres, hearers), strict=True)
        centre = plane.position(sum(east_m) / len(hearers), sum(north_m) / len(hearers))
        radius_m = max(EARSHOT_M, *(apart_m(centre, hearer) for hearer in hearers))
        return cls("area", *centre, round(radius_m), time_ms, len(hearers), 0)

    @classmethod
    def from_json(cls, body: str) -> Self:
        fields = json.loads(body)
        fields["candidates"] = tuple(Circle(**candidate) for candidate in fields["candidates"])
        fields["line"] = tuple(map(tuple, fields["line"]))
        return cls(**fields)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def centre(self) -> Position:
        return self.latitude, self.longitude

    @property
    def is_position(self) -> bool:
        """Whether one place fits the times."""
        return self.shape in ("point", "unconfirmed")

    def describe(self) -> str:
        nodes = f"{self.hearers} node{'s' * (self.hearers != 1)}"
        if self.shape == "point":
            return f"Fired {_within(self)}, by the times at {nodes}."
        if self.shape == "unconfirmed":
            return (
                f"Uncertain position: {_within(self)}. The times at {nodes} fit its middle to"
                f" {_reach(self.candidates[0])}, but cannot rule out two guns."
            )
        if self.shape == "area":
            return f"Not located. Heard by {nodes}, so probably fired {_within(self)}."
        if len(self.candidates) == 1:
            return f"Uncertain position: the times at {nodes} say only that it was {_within(self)}."
        places = ", or ".join(map(_within, self.candidates))
        return f"Uncertain position: the times at {nodes} fit {len(self.candidates)} places, {places}."


def _within(circle: Circle | Location) -> str:
    return f"within {_reach(circle)} of {circle.latitude:.5f}, {circle.longitude:.5f}"


def _reach(circle: Circle | Location) -> str:
    radius_m = circle.radius_m
    return f"{math.ceil(radius_m)} m" if radius_m < 1000 else f"{math.ceil(radius_m / 100) / 10:g} km"
