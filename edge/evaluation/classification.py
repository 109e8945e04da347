"""How well one label for each clip was chosen: accuracy, precision, recall, F1, confusion."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

_Z_95 = 1.959964


def wilson_interval(hits: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share, which stays sensible for small counts and at 0 or 100%."""
    if not total:
        return 0.0, 1.0
    centre = hits + _Z_95**2 / 2
    spread = _Z_95 * (hits * (total - hits) / total + _Z_95**2 / 4) ** 0.5
    scale = total + _Z_95**2
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)


@dataclass(frozen=True)
class ClassScore:
    """One true class. Its precision is 0 if it was never predicted."""

    label: str
    clips: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, eq=False)
class Classification:
    """A confusion matrix, [true label, predicted label], and the figures that follow from it.

    Precision, recall and F1 are unweighted means over the labels that have clips.
    """

    labels: tuple[str, ...]
    confusion: NDArray[np.int64]

    @classmethod
    def of(cls, truth: Sequence[str], predicted: Sequence[str]) -> Self:
        """Count each clip's true label against its predicted one."""
        if not len(truth):
            raise ValueError("there are no clips to score")
        labels = tuple(sorted({*map(str, truth), *map(str, predicted)}))
        index = {label: i for i, label in enumerate(labels)}
        confusion = np.zeros((len(labels), len(labels)), np.int64)
        for true_label, predicted_label in zip(truth, predicted, strict=True):
            confusion[index[true_label], index[predicted_label]] += 1
        return cls(labels, confusion)

    @property
    def correct(self) -> int:
        return int(self.confusion.trace())

    @property
    def total(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    @property
    def precision(self) -> float:
        return fmean(score.precision for score in self.per_class())

    @property
    def recall(self) -> float:
        return fmean(score.recall for score in self.per_class())

    @property
    def f1(self) -> float:
        return fmean(score.f1 for score in self.per_class())

    def per_class(self) -> list[ClassScore]:
        """The figures of each label that has clips."""
        counts = zip(
            self.labels,
            self.confusion.diagonal().tolist(),
            self.confusion.sum(axis=1).tolist(),
            self.confusion.sum(axis=0).tolist(),
            strict=True,
        )
        return [
            ClassScore(label, clips, hits / max(said, 1), hits / clips, 2 * hits / (clips + said))
            for label, hits, clips, said in counts
            if clips
        ]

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
            for s in self.per_class()
        ]
        return "\n".join([f"{'class':{width}}  clips  precision  recall     F1", *lines, self.summary()])

    def to_json(self) -> dict[str, object]:
        """Everything, in plain types."""
        names = ("correct", "total", "accuracy", "precision", "recall", "f1")
        return {
            **{name: getattr(self, name) for name in names},
            "classes": [asdict(score) for score in self.per_class()],
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
        }

    def save_confusion(self, path: Path, title: str = "") -> None:
        """Draw the matrix: counts, coloured by their share of the true class."""
        from matplotlib.figure import Figure  # the figures above need no plotting library

        side_in = max(5.0, 2.5 + 0.22 * len(self.labels))
        figure = Figure(figsize=(side_in, side_in), layout="constrained")
        axes = figure.subplots()
        shares = self.confusion / np.maximum(self.confusion.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Greens", vmin=0, vmax=1)
        for row, column in np.argwhere(self.confusion):
            ink = "white" if shares[row, column] > 0.55 else "black"
            count = str(self.confusion[row, column])
            axes.text(column, row, count, color=ink, size=7, ha="center", va="center")
        ticks = range(len(self.labels))
        axes.set_xticks(ticks, self.labels, size=8, rotation=90, parse_math=False)
        axes.set_yticks(ticks, self.labels, size=8, parse_math=False)
        axes.set(xlabel="Predicted", ylabel="True")
        heading = f"{title}\n{self.correct} of {self.total} correct ({self.accuracy:.1%})"
        axes.set_title(heading.strip(), parse_math=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=110)
