"""Metres east and north of a place. Within 10 km of it, distances are true to a few centimetres."""

import math

Position = tuple[float, float]
"""Latitude and longitude, in degrees."""

_EQUATOR_RADIUS_M = 6_378_137.0  # WGS 84, as GPS gives it; a sphere would stretch distances by up to 0.5%
_ECCENTRICITY_SQUARED = 6.69437999014e-3


class Plane:
    """The plane that touches the Earth at `origin`."""

    def __init__(self, origin: Position) -> None:
        self._origin = _from_centre(origin)
        north, east = map(math.radians, origin)
        self._east = (-math.sin(east), math.cos(east), 0.0)
        self._north = (-math.sin(north) * math.cos(east), -math.sin(north) * math.sin(east), math.cos(north))

    def metres(self, position: Position) -> tuple[float, float]:
        away = [there - here for there, here in zip(_from_centre(position), self._origin, strict=True)]
        east_m, north_m = (
            sum(a * b for a, b in zip(away, axis, strict=True)) for axis in (self._east, self._north)
        )
        return east_m, north_m

    def position(self, east_m: float, north_m: float) -> Position:
        x, y, z = (
            origin + east_m * east + north_m * north
            for origin, east, north in zip(self._origin, self._east, self._north, strict=True)
        )
        latitude = math.atan2(z, (1 - _ECCENTRICITY_SQUARED) * math.hypot(x, y))
        return round(math.degrees(latitude), 7), round(math.degrees(math.atan2(y, x)), 7)


def apart_m(here: Position, there: Position) -> float:
    return math.dist(_from_centre(here), _from_centre(there))


def _from_centre(position: Position) -> tuple[float, float, float]:
    north, east = map(math.radians, position)
    normal_m = _EQUATOR_RADIUS_M / math.sqrt(1 - _ECCENTRICITY_SQUARED * math.sin(north) ** 2)
    return (
        normal_m * math.cos(north) * math.cos(east),
        normal_m * math.cos(north) * math.sin(east),
        normal_m * (1 - _ECCENTRICITY_SQUARED) * math.sin(north),
    )
