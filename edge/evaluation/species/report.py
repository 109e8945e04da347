"""The report of `evaluate species`, as text and as JSON."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

from edge.evaluation.classification import wilson_interval
from edge.evaluation.species.det import ErrorRate

FORMAT = 1


@dataclass(frozen=True)
class Share:
    hits: int
    total: int

    def __str__(self) -> str:
        if not self.total:
            return "0/0"
        low, high = wilson_interval(self.hits, self.total)
        return f"{self.hits}/{self.total} = {self.hits / self.total:.1%} ({low:.0%} to {high:.0%})"


@dataclass(frozen=True)
class IncidentRate:
    incidents: int
    hours: float
    commonest: dict[str, int]

    def __str__(self) -> str:
        names = "".join(f"; {label} {count}" for label, count in self.commonest.items())
        return f"{self.incidents} in {self.hours:.2f} h = {self.incidents / self.hours:.1f} an hour{names}"


Figure = ErrorRate | Share | IncidentRate | float


@dataclass
class SpeciesReport:
    """Named figures under headings. Ranges in brackets are 95% intervals."""

    title: str
    sections: dict[str, dict[str, Figure]] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [self.title]
        for heading, figures in self.sections.items():
            width = max(map(len, figures))
            lines += ["", heading, *(f"  {name:{width}}  {value}" for name, value in figures.items())]
        return "\n".join(lines)

    def save(self, path: Path) -> None:
        report = {"format": FORMAT, "title": self.title, "sections": _plain(self.sections)}
        path.write_text(json.dumps(report, indent=1), encoding="utf-8")


def _plain(value: object) -> object:
    if isinstance(value, int | float):
        return None if math.isnan(value) else value
    fields = value if isinstance(value, dict) else vars(value)
    return {name: _plain(each) for name, each in fields.items() if name not in ("false_accepts", "misses")}
