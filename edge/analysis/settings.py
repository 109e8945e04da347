"""The choices that `analyze` adds to a node's settings."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from edge.config.file import Config
from edge.system.errors import InputError

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)


def time_zone(name: str) -> tzinfo:
    if match := _OFFSET.fullmatch(name.strip()):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "Z") else name.strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f'"{name}" is no time zone; write one like America/Belize, UTC or -06:00') from None


def hearing_all(config: Config) -> Config:
    """With no battery to spare, the large bird model can hear every window."""
    if (opinion := config.species.second_opinion) is None:
        raise InputError(
            "only a large bird model can hear everything, and the settings name none; "
            "set one up with `forest-edge birdnet`, and give its settings file"
        )
    species = config.species.model_copy(
        update={"second_opinion": opinion.model_copy(update={"max_share": 1})}
    )
    return config.model_copy(update={"species": species})
