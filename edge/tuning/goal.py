"""A rate of false alerts in plain words, such as "one false chainsaw alert a week"."""

import re
from dataclasses import dataclass

from edge.system.errors import InputError

PERIOD_HOURS = {"hour": 1, "day": 24, "week": 168, "fortnight": 336, "month": 730, "year": 8760}

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: n for n, word in enumerate(_NUMBER_WORDS.split())} | {"a": 1, "no": 0, "twenty": 20}
_NUMBER = rf"(?:\d*\.?\d+|\d+,\d\d?|{'|'.join(_NUMBERS)})"
_RATE = re.compile(
    r"(?:(?:at most|no more than|not more than|up to|max|maximum|about|only) )?"
    rf"(?P<count>{_NUMBER})(?=[ /])(?P<what>.*?) ?"
    rf"(?:/ ?|\b(?:an?|per|each|every|in) )(?:(?P<periods>{_NUMBER}) )?(?P<period>{'|'.join(PERIOD_HOURS)})s?"
)
_FILLER = re.compile(r"\b(false|alerts?|alarms?|positives?|of|for)\b")
_EXAMPLE = '"one false chainsaw alert a week"'


@dataclass(frozen=True)
class AlertRate:
    """At most `count` false alerts of each name, from one node, in `periods` periods.

    With no names, it is about the threats.
    """

    names: tuple[str, ...]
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
    """Read a number, what it counts and a period. The names are checked against the models later."""
    match = _RATE.fullmatch(" ".join(text.casefold().split()).strip(".!\"'“”‘’"))
    if not match:
        raise InputError(
            f'cannot understand the wish "{text}"; write it like {_EXAMPLE}, '
            f"with one of these periods: {', '.join(PERIOD_HOURS)}"
        )
    count, periods = _number(match["count"]), _number(match["periods"] or "1")
    if not count or not periods:
        raise InputError(f"only a deaf node never errs; wish for something rare, such as {_EXAMPLE}")
    names = (" ".join(name.split()) for name in re.split(r",|\b(?:and|or)\b", _FILLER.sub("", match["what"])))
    return AlertRate(tuple(filter(None, names)), count, match["period"], periods)


def _number(word: str) -> float:
    return _NUMBERS[word] if word in _NUMBERS else float(word.replace(",", "."))
