"""The report of `evaluate species`, as text and as JSON."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from edge.evaluation.species.det import ErrorRate
from edge.evaluation.species.figures import Share
from edge.system.errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class Rate:
    incidents: int
    hours: float
    commonest: dict[str, int]

    def __str__(self) -> str:
        names = "".join(f"; {label} {count}" for label, count in self.commonest.items())
        return f"{self.incidents} in {self.hours:.2f} h = {self.incidents / self.hours:.1f} an hour{names}"


@dataclass
class Report:
    """Named figures under headings. Ranges in brackets are 95% intervals."""

    title: str
    sections: dict[str, dict[str, ErrorRate | Share | Rate]] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [self.title]
        for heading, figures in self.sections.items():
            width = max(map(len, figures))
            lines += ["", heading, *(f"  {name:{width}}  {value}" for name, value in figures.items())]
        return "\n".join(lines)

    def save(self, path: Path) -> None:
        sections = {
            heading: {name: _plain(figure) for name, figure in figures.items()}
            for heading, figures in self.sections.items()
        }
        text = json.dumps({"format": FORMAT, "title": self.title, "sections": sections}, indent=1)
        path.write_text(text, encoding="utf-8")


def _plain(figure: ErrorRate | Share | Rate) -> dict[str, object]:
    values = {
        name: value for name, value in asdict(figure).items() if name not in ("false_accepts", "misses")
    }
    return {name: None if isinstance(v, float) and math.isnan(v) else v for name, v in values.items()}


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {path}: {error.strerror}; choose another folder with --out") from error
