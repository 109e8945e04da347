"""How well one label for each clip was chosen: accuracy, precision, recall, F1, confusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share, which stays sensible for small counts and at 0 or 100%."""
    return tuple(binomtest(count, total).proportion_ci(method="wilson"))


@dataclass(frozen=True)
class ClassScore:
    """One true class. Its precision is 0 if it was never predicted."""

    label: str
    clips: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Classification:
    """Precision, recall and F1 are unweighted means over `classes`, the labels that have clips."""

    correct: int
    total: int
    accuracy: float
    precision: float
    recall: float
    f1: float
    classes: list[ClassScore]
    labels: list[str]
    confusion: list[list[int]]
    """[true label, predicted label]"""

    @classmethod
    def of(cls, truth: Sequence[str], predicted: Sequence[str]) -> Self:
        labels, index = np.unique([truth, predicted], return_inverse=True)
        confusion = np.zeros((len(labels), len(labels)), int)
        np.add.at(confusion, tuple(index.reshape(2, -1)), 1)
        counts = (labels, confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0))
        classes = [
            ClassScore(label, clips, right / max(said, 1), right / clips, 2 * right / (clips + said))
            for label, right, clips, said in zip(*(each.tolist() for each in counts), strict=True)
            if clips
        ]
        precision, recall, f1 = map(fmean, np.transpose([(c.precision, c.recall, c.f1) for c in classes]))
        correct, total = int(confusion.trace()), len(truth)
        return cls(
            correct,
            total,
            correct / total,
            precision,
            recall,
            f1,
            classes,
            labels.tolist(),
            confusion.tolist(),
        )

    def summary(self) -> str:
        """The overall figures on one line."""
        low, high = wilson_interval(self.correct, self.total)
        return (
            f"accuracy {self.accuracy:.2%} ({self.correct} of {self.total}; "
            f"95% interval {low:.0%} to {high:.0%}), "
            f"precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}"
        )

    def table(self) -> str:
        """A line for each class, then the summary."""
        width = max(len(label) for label in (*self.labels, "class"))
        lines = [
            f"{s.label:{width}}  {s.clips:5}  {s.precision:9.3f}  {s.recall:6.3f}  {s.f1:5.3f}"
            for s in self.classes
        ]
        return "\n".join([f"{'class':{width}}  clips  precision  recall     F1", *lines, self.summary()])

    def save_confusion(self, path: Path, title: str) -> None:
        """Draw the matrix: counts, coloured by their share of the true class."""
        side_in = max(5.0, 2.5 + 0.22 * len(self.labels))
        figure = Figure(figsize=(side_in, side_in), layout="constrained")
        axes, counts = figure.subplots(), np.array(self.confusion)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Greens", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, counts[row, column], color=ink, size=7, ha="center", va="center")
        ticks = range(len(self.labels))
        axes.set_xticks(ticks, self.labels, size=8, rotation=90, parse_math=False)
        axes.set_yticks(ticks, self.labels, size=8, parse_math=False)
        axes.set(xlabel="Predicted", ylabel="True")
        axes.set_title(
            f"{title}\n{self.correct} of {self.total} correct ({self.accuracy:.1%})", parse_math=False
        )
        figure.savefig(path, dpi=110)
