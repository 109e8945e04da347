"""Timing the rounds in the windows that may hold a shot. Other windows cost nothing."""

from dataclasses import dataclass, fields

from edge.audio.history import History
from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.evidence import Evidence
from edge.dsp.onsets import find_rounds

# An echo is known by the louder round before it, which may have left the window.
_CONTEXT = 2 * RATE_HZ
_KEEP_S = 10


@dataclass(frozen=True, slots=True)
class TimedEvidence(Evidence):
    rounds: tuple[int, ...] = ()
    """The onsets of the rounds in the window, counted as `onset` is."""


def rounds_of(evidence: Evidence) -> tuple[int, ...]:
    return evidence.rounds if isinstance(evidence, TimedEvidence) else ()


class RoundTimer:
    """Follows one unbroken stream. It looks no further than a window's end, so chunking changes nothing."""

    def __init__(self, first: int) -> None:
        """`first` is the listener's index of the first sample."""
        self._reached = first
        self._history = History(_KEEP_S)

    def push(self, samples: Samples) -> None:
        self._reached += len(samples)
        self._history.push(samples, self._reached)

    def timed(self, evidence: Evidence) -> TimedEvidence:
        end = min(evidence.end, self._reached)
        samples = self._history.between(evidence.start - _CONTEXT, end)
        onsets = (end - len(samples) + onset for onset in find_rounds(samples))
        known = {field.name: getattr(evidence, field.name) for field in fields(Evidence)}
        return TimedEvidence(**known, rounds=tuple(onset for onset in onsets if onset >= evidence.start))
