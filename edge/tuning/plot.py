"""The picture of what each threshold buys and costs."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from edge.tuning.choice import Choice
from edge.tuning.curve import Curve
from edge.tuning.report import duration
from edge.tuning.targets import TunedLabel

_TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999, 0.9999)
_FALSE, _REAL, _MARK = "#c2410c", ("#15803d", "#1d4ed8"), "#374151"


def save_plot(path: Path, target: TunedLabel, curve: Curve, choice: Choice) -> None:
    """False alerts above and detections below, over one axis of thresholds."""
    figure = Figure(figsize=(8, 6.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    figure.suptitle(
        f"{target.label}: a higher threshold means fewer alerts, false and real", parse_math=False
    )
    thresholds = np.minimum(curve.thresholds, _TICKS[-1])
    goal, known = target.goal, curve.thresholds >= curve.lowest_known

    top.step(thresholds[known], curve.alerts()[known], color=_FALSE, label="alerts not known to be real")
    top.axhline(
        goal.per_hour * curve.hours,
        color=_FALSE,
        linestyle=":",
        label=f"your wish, {goal.count:g} {goal.each}",
    )
    top.set_ylabel(f"False alerts in {duration(curve.hours)}")
    top.set_ylim(0, max(top.get_ylim()[1], 1.05))
    top.yaxis.set_major_locator(MaxNLocator(integer=True))

    for (source, examples), colour in zip(curve.examples.items(), _REAL, strict=False):
        bottom.step(
            thresholds, curve.found(source) / len(examples), color=colour, label=f"{len(examples)} {source}"
        )
    if curve.examples:
        bottom.legend(loc="lower left")
    else:
        bottom.text(0.5, 0.5, "No real examples yet", ha="center", transform=bottom.transAxes)
    bottom.set(ylabel="Real ones detected", ylim=(0, 1.03), xlabel="Threshold", xscale="logit")
    bottom.yaxis.set_major_formatter(PercentFormatter(1))
    ticks = [tick for tick in _TICKS if tick >= thresholds[0]]
    bottom.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    bottom.xaxis.set_minor_locator(NullLocator())

    for axes in (top, bottom):
        for name, value, style in (("before", target.rule.threshold, "--"), ("tuned", choice.threshold, "-")):
            axes.axvline(min(value, _TICKS[-1]), color=_MARK, linestyle=style, label=f"{name}, {value:g}")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    top.legend(loc="upper right")
    figure.savefig(path, dpi=100)
