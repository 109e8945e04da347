"""A rate of false alerts in plain words, such as "one false chainsaw alert a week"."""

import re
from dataclasses import dataclass

from edge.system.errors import InputError

PERIOD_HOURS = {"hour": 1, "day": 24, "week": 168, "fortnight": 336, "month": 730, "year": 8760}

_NUMBER_WORDS = "no one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: n for n, word in enumerate(_NUMBER_WORDS.split())} | {"a": 1, "twenty": 20}
_NUMBER = rf"\d*\.?\d+|{'|'.join(_NUMBERS)}"
_RATE = re.compile(
    rf"(?:at most |no more than )?(?P<count>{_NUMBER}) "
    r"(?:false )?(?P<name>.*?) ??(?:(?:alert|alarm|positive)s? )?"
    rf"\b(?:an?|per|each|every|in) (?:(?P<periods>{_NUMBER}) )?(?P<period>{'|'.join(PERIOD_HOURS)})s?"
)
_EXAMPLE = '"one false chainsaw alert a week"'


@dataclass(frozen=True)
class AlertRate:
    """At most `count` false alerts from one node in `periods` periods. With no name, of each threat."""

    name: str
    count: float
    period: str
    periods: float = 1

    @property
    def hours(self) -> float:
        return self.periods * PERIOD_HOURS[self.period]

    @property
    def per_hour(self) -> float:
        return self.count / self.hours

    @property
    def each(self) -> str:
        """The end of a rate: "a week", "in 3 days"."""
        if self.periods != 1:
            return f"in {self.periods:g} {self.period}s"
        return "an hour" if self.period == "hour" else f"a {self.period}"


def parse_goal(text: str) -> AlertRate:
    """Read a number, what it counts and a period. The name is checked against the models later."""
    match = _RATE.fullmatch(" ".join(text.casefold().split()).rstrip("."))
    if not match:
        raise InputError(
            f'cannot understand the wish "{text}"; write it like {_EXAMPLE}, '
            f"with one of these periods: {', '.join(PERIOD_HOURS)}"
        )
    count, periods = (float(_NUMBERS.get(word, word)) for word in (match["count"], match["periods"] or "1"))
    if not count or not periods:
        raise InputError(f"only a deaf node never errs; wish for something rare, such as {_EXAMPLE}")
    return AlertRate(match["name"], count, match["period"], periods)
