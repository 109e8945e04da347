"""Threats found, against false alerts an hour."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.datasets.taxonomy import label_of
from edge.detectors.kinds import THREATS, kind_of_sound
from edge.evaluation.scorer import ScoredClip
from edge.evaluation.thresholds import Timeline
from edge.pipeline.incidents import logit_of
from edge.pipeline.rules import default_rule

ScoredClips = Sequence[ScoredClip[Clip]]


@dataclass(frozen=True)
class OperatingPoint:
    """What one threshold gives. Each pair is (clips that fire, clips)."""

    threshold: float
    false_alerts: int
    found: dict[str, tuple[int, int]]
    """By the clips' `range` column."""
    look_alikes: tuple[int, int]


class ThreatCurve:
    """One threat's alerts, replayed at any threshold. A clip that is no threat counts as a look-alike."""

    def __init__(self, label: str, clips: ScoredClips, background: ScoredClips) -> None:
        self.label = label
        self.background = Timeline.of_clips(background, label, default_rule(kind_of_sound(label), 1))
        self._look_alikes = [each for each in clips if label_of(each.clip.label) not in THREATS]
        self.by_range: dict[str, list[ScoredClip[Clip]]] = {}
        for each in clips:
            if label_of(each.clip.label) == label:
                self.by_range.setdefault(each.clip.extra.get("range") or "clips", []).append(each)

    def at(self, threshold: float) -> OperatingPoint:
        def share(clips: ScoredClips) -> tuple[int, int]:
            return len(self._first_hits_s(clips, threshold)), len(clips)

        found = {name: share(clips) for name, clips in sorted(self.by_range.items())}
        false_alerts = len(self.background.incidents(threshold))
        return OperatingPoint(threshold, false_alerts, found, share(self._look_alikes))

    def delays_s(self, name: str, threshold: float) -> list[float]:
        """From each clip's `onset_s` to the end of the first window that fires."""
        hits = self._first_hits_s(self.by_range[name], threshold)
        return [at_s - float(clip.extra["onset_s"]) for clip, at_s in hits if clip.extra.get("onset_s")]

    def _first_hits_s(self, clips: ScoredClips, threshold: float) -> list[tuple[Clip, float]]:
        hits = ((each.clip, each.evidence.of_label(self.label, logit_of(threshold))[0]) for each in clips)
        return [(clip, float(windows["end"][0] / RATE_HZ)) for clip, windows in hits if len(windows)]
