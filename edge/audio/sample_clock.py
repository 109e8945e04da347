"""When each sample was captured, from the times at which chunks arrived."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.audio.source import Moment

_STAMPS_KEPT = 120
_STRETCHES_KEPT = 8
_STAMPS_NEAR = 10
_MOST_DRIFT = 500e-6


@dataclass
class _Stretch:
    """Audio with no gap in it."""

    first: int
    recorded: bool
    length_s: float = 0
    stamps: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_STAMPS_KEPT))
    """Seconds of audio so far, and when that much had arrived."""


class SampleClock:
    """A chunk's stamp is late by however long its reader took to wake, but it is never early. So the true
    time follows the earliest stamps, along a slope that is the sound card's drift.

    It counts the audio that was given, since the pipeline's position trails by what the resampler holds.
    """

    def __init__(self) -> None:
        self._stretches: deque[_Stretch] = deque(maxlen=_STRETCHES_KEPT)
        self._next_first: int | None = 0

    def skip_to(self, position: int) -> None:
        """After a gap: the next chunk begins at this sample."""
        self._next_first = position

    def push(self, duration_s: float, ended: Moment) -> None:
        if self._next_first is not None:
            self._stretches.append(_Stretch(self._next_first, ended.recorded))
            self._next_first = None
        stretch = self._stretches[-1]
        stretch.length_s += duration_s
        stretch.stamps.append((stretch.length_s, ended.seconds))

    def moment_of(self, sample: int) -> Moment:
        stretch = next(
            (each for each in reversed(self._stretches) if each.first <= sample), self._stretches[0]
        )
        at_s = (sample - stretch.first) / RATE_HZ
        audio_s, stamps_s = np.array(stretch.stamps).T
        beginnings_s = stamps_s - audio_s + _drift(audio_s, stamps_s) * (at_s - audio_s)
        # Only the nearest stamps count, so that audio which a driver lost in silence misleads for seconds.
        nearest = np.argsort(abs(audio_s - at_s))[:_STAMPS_NEAR]
        return Moment(max(0, float(beginnings_s[nearest].min()) + at_s), stretch.recorded)


def _drift(audio_s: np.ndarray, stamps_s: np.ndarray) -> float:
    """The median slope between stamps that are half of the span apart."""
    half = len(audio_s) // 2
    if half < _STAMPS_NEAR:
        return 0
    slopes = (stamps_s[half:] - stamps_s[:-half]) / (audio_s[half:] - audio_s[:-half])
    return float(np.clip(np.median(slopes) - 1, -_MOST_DRIFT, _MOST_DRIFT))
