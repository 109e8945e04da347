"""Listening windows, such as `18:00 to 06:00` or `sunrise-1h to sunrise+3h`."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Self

_MOMENT = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)|(?P<sun>sunrise|sunset)(?:(?P<shift>[+-]\d+(?:\.\d+)?)(?P<unit>h|min|m))?"
)
_WINDOW = re.compile(r"(.+?)(?:to|[-–](?=\d\d?:|sun))(.+)")
_ADVICE = 'write it like "18:00 to 06:00" or "sunrise-30min to sunrise+3h"'
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Site:
    latitude: float | None
    longitude: float | None
    zone: tzinfo | None
    """None is the system's."""


@dataclass(frozen=True)
class _TimeOfDay:
    sun: str | None
    offset: timedelta
    """From sunrise, sunset or midnight."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _MOMENT.fullmatch(text)
        if match and match["sun"]:
            minutes = float(match["shift"] or 0) * (60 if match["unit"] == "h" else 1)
        else:
            minutes = int(match["hour"]) * 60 + int(match["minute"]) if match else float("inf")
        if not match or abs(minutes) > 24 * 60:
            raise ValueError(_ADVICE)
        return cls(match["sun"], timedelta(minutes=minutes))

    def on(self, day: date, site: Site) -> datetime:
        if self.sun is None:
            return (datetime.combine(day, time(), site.zone) + self.offset).astimezone()
        from astral import Observer, sun

        zone = datetime.combine(day, time(12), site.zone).astimezone(site.zone).tzinfo
        assert zone and site.latitude is not None and site.longitude is not None
        event = sun.sunrise if self.sun == "sunrise" else sun.sunset
        return event(Observer(site.latitude, site.longitude), day, zone) + self.offset


@dataclass(frozen=True)
class Window:
    opens: _TimeOfDay
    closes: _TimeOfDay

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _WINDOW.fullmatch("".join(text.lower().split()))
        if not match:
            raise ValueError(_ADVICE)
        return cls(_TimeOfDay.parse(match[1]), _TimeOfDay.parse(match[2]))

    @property
    def follows_sun(self) -> bool:
        return bool(self.opens.sun or self.closes.sun)

    def contains(self, moment: datetime, site: Site) -> bool:
        today = moment.astimezone(site.zone).date()
        try:
            for day in (today - _DAY, today, today + _DAY):
                opens, closes = self.opens.on(day, site), self.closes.on(day, site)
                if closes <= opens:
                    closes = self.closes.on(day + _DAY, site)
                if opens <= moment < closes:
                    return True
        except ValueError:
            # Polar day or night has no sunrise. Listening too much beats a season of deafness.
            return True
        return False
