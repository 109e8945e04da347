"""DET plots, and the picture of a species' elements."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from edge.detectors.species.hmm.elements import STATES, Hmms
from edge.detectors.species.hmm.features import OCTAVES_PER_UNIT
from edge.evaluation.species.det import ErrorRate

_TICKS_PERCENT = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 40, 60])
_COLOURS = 10  # in matplotlib's cycle
_ELEMENTS_SHOWN = 12
_PANEL = STATES + 3


def draw_det(rates: Mapping[str, ErrorRate], title: str, path: Path) -> None:
    """Both axes are normal deviates, on which normally distributed scores give a straight line."""
    figure = Figure(figsize=(9.5, 6), layout="constrained")
    axes = figure.subplots()
    for number, (name, rate) in enumerate(rates.items()):
        x, y = ndtri(np.clip([rate.false_accepts, rate.misses], 1e-5, 1 - 1e-5))
        axes.plot(x, y, "-" if number < _COLOURS else "--", label=f"{name}: {rate.eer:.1%}")
    ticks, labels = ndtri(_TICKS_PERCENT / 100), [f"{tick:g}" for tick in _TICKS_PERCENT]
    limits = (ticks[0], ticks[-1])
    axes.plot(limits, limits, ":", color="grey")
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=limits, ylim=limits, xlabel="False accepts (%)", ylabel="Misses (%)", title=title)
    axes.grid(alpha=0.3)
    figure.legend(title="Equal error rate", fontsize="small", loc="outside right upper")
    figure.savefig(path, dpi=110)


def draw_elements(label: str, elements: Hmms, path: Path) -> None:
    """The paper's figure 1: each state's mean frequency, for the commonest elements, side by side."""
    shown = elements[np.argsort(-elements.share)[:_ELEMENTS_SHOWN]]
    octaves = shown.means[:, :, 0, 0] * OCTAVES_PER_UNIT
    spread = np.sqrt(shown.variances[:, :, 0, 0]) * OCTAVES_PER_UNIT
    x = np.arange(len(shown))[:, None] * _PANEL + np.arange(STATES)
    figure = Figure(figsize=(10, 3.2))
    axes = figure.add_axes((0.06, 0.2, 0.93, 0.69))
    for states, mean, sd in zip(x, octaves, spread, strict=True):
        axes.fill_between(states, 2 ** (mean - sd), 2 ** (mean + sd), color="C0", alpha=0.2, linewidth=0)
        axes.plot(states, 2**mean, color="C0")
    captions = [f"{p:.0%}, {1000 * s:.0f} ms" for p, s in zip(shown.share, shown.seconds, strict=True)]
    axes.set_xticks(x[:, STATES // 2], captions, fontsize="x-small")
    axes.set(xlim=(-2, _ELEMENTS_SHOWN * _PANEL), ylim=(0, 1.05 * 2 ** (octaves + spread).max()))
    axes.set(xlabel=f"States 1 to {STATES} of each element; its share and duration", ylabel="kHz, ± 1 s.d.")
    axes.set_title(f"{label}: the commonest {len(shown)} of {len(elements)} elements", parse_math=False)
    figure.savefig(path, dpi=100)
