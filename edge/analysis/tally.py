"""What became of the files of a run."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from edge.analysis.results import FileResult


@dataclass
class FileTally:
    files: int = 0
    hours: float = 0
    failed: int = 0
    flawed: int = 0
    """Analysed as far as they go, with a remark."""
    zoneless: int = 0
    others: Counter[str] = field(default_factory=Counter)
    """Files that are not audio, by suffix."""

    @classmethod
    def beside(cls, others: Iterable[Path]) -> Self:
        return cls(others=Counter(path.suffix.lower() or "no suffix" for path in others))

    def add(self, result: FileResult) -> None:
        self.files += 1
        self.hours += result.scored.coverage.live_s / 3600
        self.failed += result.failed
        self.flawed += bool(result.problem) and not result.failed
        self.zoneless += bool(result.scored.stamp and not result.started)

    @property
    def remarks(self) -> list[str]:
        kinds = ", ".join(suffix for suffix, _ in self.others.most_common(5))
        counts = {
            "could not be read, wholly or in part": self.failed,
            "had a flaw, and all that was there was analysed": self.flawed,
            "gave a start time with no zone; --timezone fills in their times": self.zoneless,
            f"left out as not audio ({kinds})": self.others.total(),
        }
        return [f"{_files(count)} {remark}." for remark, count in counts.items() if count]

    def __str__(self) -> str:
        length = f"{self.hours:.1f} hours" if self.hours >= 1 else f"{60 * self.hours:.1f} minutes"
        whole = f"Analysed {self.files - self.failed:,} of {_files(self.files)}, with {length} of sound."
        return " ".join([whole, *self.remarks])


def _files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"
