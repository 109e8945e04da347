"""The incidents that a threshold would have raised, counted by the node's own incident stage."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.evidence import Evidence
from edge.pipeline.incidents import Incidents, confidence_of, logit_of
from edge.pipeline.rules import Rule
from edge.tuning.hearing import Heard

# Recorders note whole seconds, so a file can seem to begin just before the last one ended.
_CLOCK_SLACK = 2 * RATE_HZ
# Longer than any rule's memory.
_APART = 2 * 86_400 * RATE_HZ


@dataclass(frozen=True)
class Incident:
    """`start`, `end` and `peak`, its surest moment, are samples on the tape."""

    start: int
    end: int
    peak: int
    confidence: float


class Tape:
    """All the recordings on one time line.

    Files of one folder that note when they began keep their true distance, so an incident can run
    from one into the next as it would on a node. Other files are too far apart to share one.
    """

    def __init__(self, heard: Iterable[Heard], rule: Rule) -> None:
        self._rule = rule
        self._heard = sorted(heard, key=lambda each: (each.path.parent, each.started_s or 0, each.path))
        self._offsets = _offsets(self._heard)
        self._lengths_before = [0, *accumulate(each.length for each in self._heard)]
        self._offset_of = {each.path: offset for each, offset in zip(self._heard, self._offsets, strict=True)}
        self._evidence = [
            Evidence(start + offset, end + offset, max(onset, 0) + offset, np.array([logit], np.float32))
            for each, offset in zip(self._heard, self._offsets, strict=True)
            for start, end, onset, logit in each.hits.tolist()
        ]
        self._evidence.sort(key=lambda item: item.end)
        self._logits = np.array([item.logits[0] for item in self._evidence], np.float32)
        self._ends = np.array([item.end for item in self._evidence], np.int64)
        self._replayed: dict[float, list[Incident]] = {}
        self.hours = sum(each.live_s for each in self._heard) / 3600

    def incidents(self, threshold: float) -> list[Incident]:
        """In order of time."""
        if threshold not in self._replayed:
            stage = Incidents(["label"], {"label": replace(self._rule, threshold=threshold)})
            hits = np.flatnonzero(self._logits >= np.float32(logit_of(threshold)))
            detections = stage.push((self._evidence[i] for i in hits), now=0) + stage.flush()
            self._replayed[threshold] = [
                self._incident(d.start, d.end) for d in detections if d.phase == "end"
            ]
        return self._replayed[threshold]

    def share_alarmed(self, threshold: float) -> float:
        """How much of the recordings lies inside an incident."""
        inside = sum(
            self._recorded_before(i.end) - self._recorded_before(i.start) for i in self.incidents(threshold)
        )
        return inside / max(self._lengths_before[-1], 1)

    def place(self, position: int) -> tuple[Path, float]:
        """The recording and the second in it of a sample on the tape."""
        index = self._index_at(position)
        return self._heard[index].path, (position - self._offsets[index]) / RATE_HZ

    def position(self, path: Path, at_s: float) -> int | None:
        """The reverse of `place`; None for a recording that is not on the tape."""
        return self._offset_of[path] + round(at_s * RATE_HZ) if path in self._offset_of else None

    def _incident(self, start: int, end: int) -> Incident:
        last = int(np.searchsorted(self._ends, end, "right"))
        first = min(int(np.searchsorted(self._ends, start, "right")), last - 1)
        best = self._evidence[first + int(self._logits[first:last].argmax())]
        peak = max(best.onset, best.start)
        return Incident(min(start, peak), end, peak, confidence_of(float(best.logits[0])))

    def _index_at(self, position: int) -> int:
        return max(bisect_right(self._offsets, position) - 1, 0)

    def _recorded_before(self, position: int) -> int:
        index = self._index_at(position)
        return self._lengths_before[index] + min(position - self._offsets[index], self._heard[index].length)


def _offsets(heard: Sequence[Heard]) -> list[int]:
    offsets, end = [], 0
    for index, each in enumerate(heard):
        gap, last = _APART, heard[index - 1]
        if index and last.path.parent == each.path.parent and last.started_s and each.started_s:
            noted = round((each.started_s - last.started_s) * RATE_HZ) - last.length
            if noted >= -_CLOCK_SLACK:  # otherwise they overlap, and so come from two recorders
                gap = max(noted, 0)
        offsets.append(end + gap)
        end = offsets[-1] + each.length
    return offsets
