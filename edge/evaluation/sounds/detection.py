"""Threats found, against false alerts an hour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.datasets.taxonomy import label_of
from edge.detectors.kinds import THREATS, kind_of_sound
from edge.evaluation.sounds.hearing import Heard
from edge.pipeline.incidents import Incidents, confidence_of, logit_of
from edge.pipeline.rules import default_rule

_MOST_POINTS = 200
# In log-odds: clear of float32 rounding, and far below one step of an int8 output.
_JUST_ABOVE = 1e-4


@dataclass(frozen=True)
class Point:
    """What one threshold gives. Each pair is (clips that fire, clips)."""

    threshold: float
    false_alerts: int
    found: dict[str, tuple[int, int]]
    """By the clips' `range` column."""
    look_alikes: tuple[int, int]


class Detector:
    """One threat's alerts, replayed at any threshold. A clip that is no threat counts as a look-alike."""

    def __init__(
        self, label: str, labels: Sequence[str], events: Sequence[Heard], background: Sequence[Heard]
    ) -> None:
        self.label = label
        self.hours = sum(each.seconds for each in background) / 3600
        self._labels = labels
        self._column = labels.index(label)
        self._background = background
        self._look_alikes = [each for each in events if label_of(each.clip.label) not in THREATS]
        self.by_range: dict[str, list[Heard]] = {}
        for each in events:
            if label_of(each.clip.label) == label:
                self.by_range.setdefault(each.clip.extra.get("range") or "clips", []).append(each)

    def at(self, threshold: float) -> Point:
        def share(clips: Sequence[Heard]) -> tuple[int, int]:
            return len(self._firing(clips, threshold)), len(clips)

        false_alerts = sum(
            self._starts(each, threshold) for each in self._firing(self._background, threshold)
        )
        found = {name: share(clips) for name, clips in sorted(self.by_range.items())}
        return Point(threshold, false_alerts, found, share(self._look_alikes))

    def sweep(self) -> list[Point]:
        """From no false alert downwards: each threshold lies just above a peak of the background."""
        peaks = set()
        for each in self._background:
            logits = each.logits[:, self._column]
            # A long recording can raise several incidents, so each minute gives a peak.
            peaks |= {float(part.max()) for part in np.array_split(logits, 1 + len(logits) // 120)}
        highest = sorted(peaks, reverse=True)[:_MOST_POINTS]
        return [self.at(confidence_of(peak + _JUST_ABOVE)) for peak in highest]

    def delays_s(self, name: str, threshold: float) -> list[float]:
        """From each clip's `onset_s` to the end of the first window that fires."""
        delays = []
        for each in self._firing(self.by_range[name], threshold):
            if onset_s := each.clip.extra.get("onset_s"):
                first = int(np.argmax(each.logits[:, self._column] >= logit_of(threshold)))
                delays.append(each.evidence[first].end / RATE_HZ - float(onset_s))
        return delays

    def _firing(self, clips: Sequence[Heard], threshold: float) -> list[Heard]:
        limit = logit_of(threshold)
        return [each for each in clips if each.scores[self._column] >= limit]

    def _starts(self, heard: Heard, threshold: float) -> int:
        incidents = Incidents(self._labels, {self.label: default_rule(kind_of_sound(self.label), threshold)})
        hits = np.flatnonzero(heard.logits[:, self._column] >= logit_of(threshold)).tolist()
        detections = incidents.push([heard.evidence[index] for index in hits], heard.evidence[-1].end)
        return sum(detection.phase == "start" for detection in detections)


def within(points: Sequence[Point], false_alerts: float) -> Point:
    """The last point of a sweep before the false alerts first pass the allowance."""
    over = next((i for i, point in enumerate(points) if point.false_alerts > false_alerts), len(points))
    return points[max(over - 1, 0)]
