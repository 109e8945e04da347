"""What each window of a field clip holds: by its timed calls, by its label, or by the network's guess."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.datasets.manifest import ALIASES, locate
from edge.datasets.table import read_table
from edge.detectors.species.features import FRAMES, MEL, features
from edge.evaluation.species.field import truth_of
from edge.models.bundle import label_key
from edge.models.runner import Floats
from edge.training.species.spectra import Spectrum

_SURE, _SURELY_ABSENT = 0.75, 0.01

CallTimes = dict[tuple[Path, str], list[float]]
"""The middle of each call in seconds, by file and by the species' `label_key`."""


def read_calls(dataset: Path) -> CallTimes:
    """From the `calls.csv` beside a manifest, if there is one."""
    folder, calls = dataset if dataset.is_dir() else dataset.parent, defaultdict(list)
    if (folder / "calls.csv").exists():
        for row in read_table(folder / "calls.csv", ("path", "label", "start_s", "end_s"), ALIASES):
            middle_s = (row.number("start_s") + row.number("end_s")) / 2
            calls[locate(row, "path", folder), label_key(row.text("label"))].append(middle_s)
    return calls


def labelled_targets(clip: Clip, spectrum: Spectrum, calls: CallTimes, classes: Sequence[str]) -> Floats:
    """A species whose calls are not timed is taken to be in every window."""
    starts = np.array(spectrum.window_starts)[:, None]
    targets = truth_of([clip], classes).repeat(len(starts), axis=0)
    for column in np.flatnonzero(targets[0]).tolist():
        if len(starts) > 1 and (times_s := calls.get((clip.path, label_key(classes[column])))):
            frames = (np.array(times_s) - clip.start_s) * RATE_HZ / MEL.hop - starts
            targets[:, column] = ((frames >= 0) & (frames < FRAMES)).any(axis=1)
    return targets.astype(np.float32)


def guessed_targets(spectrum: Spectrum, predict: Callable[[Floats], Floats]) -> Floats:
    """Self-training. The network hears the clip as it is, and must then say as much of it in a mix.

    Only sure guesses count, and the rest are NaN: trained on, they would fix its mistakes in place.
    """
    power, starts = spectrum.snr + spectrum.empty, spectrum.window_starts
    chances = predict(np.array([features(power[at : at + FRAMES]) for at in starts[::3]]))
    best = chances.max(axis=0)
    targets = np.where(best < _SURELY_ABSENT, 0, np.where((best > _SURE) & (chances > 0.3), 1, np.nan))
    return targets.astype(np.float32).repeat(3, axis=0)[: len(starts)]
