"""The incidents that a threshold would have raised, counted by the node's own incident stage."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np

from edge.analysis.evidence_table import Rows
from edge.audio.samples import RATE_HZ, Floats
from edge.detectors.evidence import Evidence
from edge.evaluation.scorer import ScoredClip
from edge.pipeline.incidents import Incidents, confidence_of, logit_of
from edge.pipeline.rules import Rule

# Recorders note whole seconds, so a file can seem to begin just before the last one ended.
_CLOCK_SLACK = 2 * RATE_HZ
# Longer than any rule's memory.
_APART = 2 * 86_400 * RATE_HZ
_MOST_PEAKS = 200
# In log-odds: clear of float32 rounding, and far below one step of an int8 output.
_JUST_ABOVE = 1e-4


@dataclass(frozen=True, eq=False)
class LabelScores:
    """One label's logit in each window of one recording."""

    windows: Rows
    logits: Floats
    length: int
    live_s: float
    """Its length without digital silence: a dead microphone proves nothing."""
    path: Path = Path()
    started_s: float | None = None
    """Unix time, if the recorder noted it."""


@dataclass(frozen=True)
class ReplayedIncident:
    """`start`, `end` and `peak`, its surest moment, are samples on the time line."""

    start: int
    end: int
    peak: int
    confidence: float


class Timeline:
    """Many recordings on one time line, for one label.

    Files of one folder that note when they began keep their true distance, so an incident can run
    from one into the next as it would on a node. Other files are too far apart to share one.
    """

    def __init__(self, recordings: Iterable[LabelScores], rule: Rule) -> None:
        self._rule = replace(rule, possible_threshold=None)
        self._parts = sorted(recordings, key=lambda each: (each.path.parent, each.started_s or 0, each.path))
        self._offsets = _offsets(self._parts)
        self._lengths_before = [0, *accumulate(each.length for each in self._parts)]
        self._offset_of = {each.path: offset for each, offset in zip(self._parts, self._offsets, strict=True)}
        times = [
            np.c_[each.windows["start"], each.windows["end"], each.windows["onset"].clip(0)] + offset
            for each, offset in zip(self._parts, self._offsets, strict=True)
        ]
        joined = np.concatenate([np.empty((0, 3), np.int64), *times])
        order = joined[:, 1].argsort(kind="stable")
        self._times = joined[order]
        self._logits = np.concatenate([np.empty(0, np.float32), *(e.logits for e in self._parts)])[order]
        self._replayed: dict[float, list[ReplayedIncident]] = {}
        self.hours = sum(each.live_s for each in self._parts) / 3600

    @classmethod
    def of_clips(cls, clips: Iterable[ScoredClip[Any]], label: str, rule: Rule) -> Self:
        return cls(
            (LabelScores(*c.evidence.of_label(label), round(c.seconds * RATE_HZ), c.seconds) for c in clips),
            rule,
        )

    def incidents(self, threshold: float) -> list[ReplayedIncident]:
        """In order of time."""
        if threshold not in self._replayed:
            stage = Incidents(["label"], {"label": replace(self._rule, threshold=threshold)})
            hits = np.flatnonzero(self._logits >= np.float32(logit_of(threshold)))
            evidence = (Evidence(*self._times[i].tolist(), self._logits[i : i + 1]) for i in hits)  # type: ignore[call-arg]
            detections = stage.push(evidence, now=0) + stage.flush()
            self._replayed[threshold] = [
                self._incident(d.start, d.end) for d in detections if d.phase == "end"
            ]
        return self._replayed[threshold]

    def sweep(self) -> Iterator[float]:
        """Thresholds from no incident downwards, each just above the peak of one minute."""
        minutes = self._times[:, 1] // (60 * RATE_HZ)
        peaks = np.maximum.reduceat(self._logits, np.flatnonzero(np.diff(minutes, prepend=-1)))
        return (confidence_of(float(peak) + _JUST_ABOVE) for peak in np.unique(peaks)[::-1][:_MOST_PEAKS])

    def threshold_for(self, per_hour: float) -> float:
        """The lowest of the sweep before the incidents first come faster than this."""
        allowed = per_hour * self.hours
        return min(takewhile(lambda each: len(self.incidents(each)) <= allowed, self.sweep()), default=1.0)

    def share_alarmed(self, threshold: float) -> float:
        """How much of the recordings lies inside an incident."""
        inside = sum(
            self._recorded_before(i.end) - self._recorded_before(i.start) for i in self.incidents(threshold)
        )
        return inside / max(self._lengths_before[-1], 1)

    def place(self, position: int) -> tuple[Path, float]:
        """The recording and the second in it of a sample on the time line."""
        index = self._index_at(position)
        return self._parts[index].path, (position - self._offsets[index]) / RATE_HZ

    def position(self, path: Path, at_s: float) -> int | None:
        """The reverse of `place`; None for a recording that is not on the time line."""
        return self._offset_of[path] + round(at_s * RATE_HZ) if path in self._offset_of else None

    def _incident(self, start: int, end: int) -> ReplayedIncident:
        first, last = np.searchsorted(self._times[:, 1], (start, end), "right").tolist()
        first = min(first, last - 1)
        best = first + int(self._logits[first:last].argmax())
        peak = int(self._times[best, ::2].max())
        return ReplayedIncident(min(start, peak), end, peak, confidence_of(float(self._logits[best])))

    def _index_at(self, position: int) -> int:
        return max(bisect_right(self._offsets, position) - 1, 0)

    def _recorded_before(self, position: int) -> int:
        index = self._index_at(position)
        return self._lengths_before[index] + min(position - self._offsets[index], self._parts[index].length)


def _offsets(parts: Sequence[LabelScores]) -> list[int]:
    offsets, end = [], 0
    for index, each in enumerate(parts):
        gap, last = _APART, parts[index - 1]
        if index and last.path.parent == each.path.parent and last.started_s and each.started_s:
            noted = round((each.started_s - last.started_s) * RATE_HZ) - last.length
            if noted >= -_CLOCK_SLACK:  # otherwise they overlap, and so come from two recorders
                gap = max(noted, 0)
        offsets.append(end + gap)
        end = offsets[-1] + each.length
    return offsets
