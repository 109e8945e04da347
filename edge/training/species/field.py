"""What each stretch of a field clip holds: by its timed calls, by its label, or by the network's guess."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edge.audio.samples import RATE_HZ, Floats
from edge.datasets.clips import Clip
from edge.datasets.manifest import ALIASES, locate
from edge.datasets.table import read_table
from edge.detectors.species.features import FRAMES, MEL, features
from edge.evaluation.species.field import truth_of
from edge.models.bundle import label_key
from edge.training.hmm.recordings import TrackedClip
from edge.training.species.spectra import STRIDE, Spectrum

_SURE, _SURELY_ABSENT = 0.75, 0.01
_FRAME_S = MEL.hop / RATE_HZ

CallTimes = dict[tuple[Path, str], list[list[float]]]
"""The start and end of each call in seconds, by file and by the species' `label_key`."""


def read_calls(dataset: Path) -> CallTimes:
    """From the `calls.csv` beside a manifest, if there is one."""
    folder, calls = dataset if dataset.is_dir() else dataset.parent, defaultdict(list)
    if (folder / "calls.csv").exists():
        for row in read_table(folder / "calls.csv", ("path", "label", "start_s", "end_s"), ALIASES):
            span_s = [row.number("start_s"), row.number("end_s")]
            calls[locate(row, "path", folder), label_key(row.text("label"))].append(span_s)
    return calls


def labelled_targets(clip: Clip, heard: TrackedClip, calls: CallTimes, classes: Sequence[str]) -> Floats:
    """A species whose calls are not timed is taken to be everywhere."""
    # A short clip lies in the middle of its spectra.
    frames = np.arange(0, len(heard.power), STRIDE)[:, None] + (STRIDE - len(heard.power)) / 2
    at_s, reach_s = clip.start_s + heard.seconds / 2 + frames * _FRAME_S, STRIDE / 2 * _FRAME_S
    targets = truth_of([clip], classes).repeat(len(frames), axis=0)
    for column in np.flatnonzero(targets[0]).tolist():
        if spans_s := calls.get((clip.path, label_key(classes[column]))):
            starts_s, ends_s = np.transpose(spans_s)
            targets[:, column] = ((starts_s <= at_s + reach_s) & (at_s - reach_s <= ends_s)).any(axis=1)
    return targets.astype(np.float32)


def guessed_targets(spectrum: Spectrum, predict: Callable[[Floats], Floats]) -> Floats:
    """Self-training. The network hears the clip as it is, and must then say as much of it in a mix.

    Only sure guesses count, and the rest are NaN: trained on, they would fix its mistakes in place.
    """
    power, half = spectrum.snr + spectrum.empty, FRAMES // 2
    starts = np.clip(np.arange(0, len(power), 3 * STRIDE) - half // 4, 0, len(power) - half)
    chances = predict(np.array([features(power[at : at + half]) for at in starts]))
    best = chances.max(axis=0)
    targets = np.where(best < _SURELY_ABSENT, 0, np.where((best > _SURE) & (chances > 0.3), 1, np.nan))
    return targets.astype(np.float32).repeat(3, axis=0)
