"""Training windows, mixed as power spectra: far cheaper than mixing audio. A recipe says what goes in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numba
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.audio.samples import Floats
from edge.dsp.spectrogram import Power
from edge.training.augment import Decibels, Hertz

Frames = NDArray[np.intp]
"""For each frame of a mix, the frame of a recording that sounds there, or -1."""

_CHOICES = 2048


@dataclass(frozen=True)
class Example:
    inputs: tuple[Floats, ...]
    present: Floats
    """For each label, 1 where it can be heard."""
    known: Floats
    """For each label, its weight in the loss: 0 where it may or may not be there."""
    source: int = 0
    """The recording that the window is mainly of."""


@dataclass(frozen=True)
class Batch:
    """Examples, along a first axis."""

    inputs: tuple[Floats, ...]
    present: Floats
    known: Floats
    sources: NDArray[np.intp]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Batch":
        return cls(
            tuple(np.array(part, np.float32) for part in zip(*(e.inputs for e in examples), strict=True)),
            np.array([each.present for each in examples], np.float32),
            np.array([each.known for each in examples], np.float32),
            np.array([each.source for each in examples]),
        )


class Filters:
    """Random filters, such as `augment.microphone_db`, drawn once as gains of power at some frequencies."""

    def __init__(self, draw_db: Callable[[Hertz, Generator], Decibels], at_hz: Hertz, rng: Generator) -> None:
        curves_db = [*(draw_db(at_hz, rng) for _ in range(_CHOICES)), np.zeros(len(at_hz))]
        self._gains = np.asarray(10 ** (np.maximum(curves_db, -90) / 10), np.float32)
        self._rng = rng

    def draw(self, share: float = 1) -> Floats:
        """A filter this share of the time, and otherwise a flat one."""
        return np.asarray(self._gains[self._rng.integers(_CHOICES) if self._rng.random() < share else -1])


class Mixer:
    """Adds spectra whose bands are centred at `bands_hz`, into mixes of up to `frames` frames."""

    def __init__(self, bands_hz: Hertz, frames: int, rng: Generator) -> None:
        # Two sounds interfere fully within one bin, and less in a band that averages many.
        coherence = np.minimum(1, (35 / np.gradient(bands_hz)) ** 0.5)
        phases = rng.uniform(0, np.pi, (_CHOICES + frames, len(bands_hz)))
        self._beats = (2 * np.cos(phases) * coherence).astype(np.float32)
        self._rng = rng

    def add(self, mix: Power, power: Power, frames: Frames, gain: Floats) -> None:
        """Add `power[frames] * gain` to `mix`."""
        _add(mix, power, frames, gain, self._beats[self._rng.integers(_CHOICES) :])


@numba.njit(cache=True, fastmath=True)
def _add(mix: Power, power: Power, frames: Frames, gain: Floats, beats: Floats) -> None:
    """|a + b|² = |a|² + |b|² + 2|a||b| cos φ. Without the last term a mix is smoother than real sound."""
    for k in range(len(frames)):
        if frames[k] >= 0:
            total, row, beat = mix[k], power[frames[k]], beats[k]
            for i in range(len(total)):
                added = row[i] * gain[i]
                total[i] = abs(total[i] + added + np.sqrt(total[i]) * np.sqrt(added) * beat[i])
