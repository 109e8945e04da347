"""Recordings as mel power, with a guess of where in each the labelled sound is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.detectors.species.features import FRAMES, MEL
from edge.models.runner import Floats

BAND_HZ = MEL.edges_hz[1:-1]


@dataclass(frozen=True)
class Spectrum:
    """One recording. `focus` [BANDS] is at most one, and high where its label's sounds lie."""

    label: str
    group: str
    power: Floats
    focus: Floats
    cumulative_salience: Floats
    quiet_frame: int

    def likely_frame(self, rng: np.random.Generator) -> int:
        """Draw a frame, the likelier the more it sounds like the label."""
        return int(np.searchsorted(self.cumulative_salience[:-1], rng.random()))


def locate(recordings: Sequence[tuple[str, str, Floats]]) -> list[Spectrum]:
    """Make spectra of (label, group, mel power).

    A label covers a whole file, in which the bird is mostly silent and others call. The one
    that was meant is taken to be loud, and in the bands that the label's files have in common.
    """
    profiles = defaultdict(list)
    for label, _, power in recordings:
        profile = np.sqrt(_excess(power).mean(axis=0))
        profiles[label].append(profile / (profile.max() + 1e-30))
    spectra = []
    for label, group, power in recordings:
        focus = np.mean(profiles[label], axis=0) ** 2 + 1e-3
        focus /= focus.max()
        salience = (_excess(power) @ focus) ** 0.6 + 1e-20
        busy = np.convolve(salience, np.ones(min(FRAMES * 3 // 2, len(power))), "valid")
        quiet_frame = int(busy.argmin()) + (len(power) - len(busy)) // 2
        cumulative = np.cumsum(salience / salience.sum())
        spectra.append(Spectrum(label, group, power, focus, cumulative, quiet_frame))
    return spectra


def _excess(power: Floats) -> Floats:
    excess: Floats = np.maximum(power - 6 * np.quantile(power[::3], 0.35, axis=0), 0)
    return excess.astype(np.float32)
