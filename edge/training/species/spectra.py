"""Recordings as mel power over their own noise floor, with a guess of where the labelled sound is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import Floats
from edge.detectors.species.features import BANDS, FRAMES

STRIDE = 16
"""Frames in each stretch that a field clip has targets for."""


@dataclass(eq=False)
class Spectrum:
    label: str
    group: str
    snr: Floats
    """Shape (frames, bands): about 1 where there is only noise."""
    empty: Floats
    """For each band: 1 where the recorder cut it off, and 0 where it holds noise."""
    focus: Floats
    """For each band: at most 1, and high where the label's sounds lie."""
    salience: Floats
    """The cumulative odds that a frame holds the label's sound."""
    lull: int
    """The first frame of the quietest stretch."""
    targets: Floats | None = None
    """For a field clip, shape (stretches, classes): what each stretch holds, or NaN if unsure."""

    def likely_frame(self, rng: np.random.Generator) -> int:
        return int(self.salience.searchsorted(rng.random() * self.salience[-1]))


def locate(recordings: Sequence[tuple[str, str, Floats]]) -> list[Spectrum]:
    """Make spectra of (label, group, mel power).

    A label covers a whole file, in which the bird is mostly silent and others call. The one
    that was meant is taken to be loud, and in the bands that the label's files have in common.
    """
    floors, profiles = [], defaultdict(list)
    for label, _, power in recordings:
        blocks = power[: len(power) // 8 * 8].reshape(-1, 8, BANDS).mean(axis=1)
        floors.append(np.quantile(blocks, 0.3, axis=0).astype(np.float32))
        profile = np.sqrt(np.maximum(power - 5 * floors[-1], 0).mean(axis=0))
        profiles[label].append(profile / (profile.max() + 1e-30))
    shared = {label: np.mean(own, axis=0) ** 2 + 1e-3 for label, own in profiles.items()}
    spectra = []
    for (label, group, power), floor in zip(recordings, floors, strict=True):
        focus, peak = shared[label] / shared[label].max(), power.max() + 1e-20
        salience = (np.maximum(power - 5 * floor, 0) @ focus / peak) ** 0.5 + 1e-9
        lull = int(np.convolve((power > 10 * floor).sum(axis=1), np.ones(FRAMES * 3 // 2), "valid").argmin())
        floor += (least := 3e-6 * peak)
        snr = np.maximum(power / floor, 1e-6)  # less would turn into subnormal numbers, which are slow
        spectra.append(Spectrum(label, group, snr, least / floor, focus, salience.cumsum(), lull))
    return spectra
