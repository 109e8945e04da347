"""Evidence in, incidents out: a start, some updates and an end for each event."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.evidence import Evidence
from edge.detectors.kinds import Phase
from edge.pipeline.rules import Rule

# However a rule is set, an incident's updates thin out: after this many, each waits twice as long.
_PROMPT_UPDATES = 10
_LONGEST_BACKOFF_S = 900


@dataclass(frozen=True, slots=True)
class Detection:
    """One phase of an incident. Times are sample indices."""

    label: str
    phase: Phase
    began: int
    """The incident's onset; with the label, its identity."""
    start: int
    end: int
    """What this phase speaks of: the latest hit or, for an end, the whole incident."""
    confidence: float
    """Of the latest hit or, for an end, of the best."""
    count: int
    """Hits so far that do not overlap: for a gunshot, roughly the shots."""
    hmm_score: float | None = None
    band_hz: tuple[float, float] | None = None
    possible: bool = False


@dataclass(frozen=True, slots=True)
class _Hit:
    start: int
    end: int
    onset: int
    confidence: float
    hmm_score: float | None
    band_hz: tuple[float, float] | None


@dataclass(slots=True)
class _Open:
    began: int
    best: _Hit
    heard_until: int
    counted_until: int
    told_at: int
    count: int
    updates: int = 0


def confidence_of(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def logit_of(confidence: float) -> float:
    return math.inf if confidence >= 1 else math.log(confidence / (1 - confidence))


class Incidents:
    """Follows one listener. A label with no rule is ignored."""

    def __init__(self, labels: Sequence[str], rules: Mapping[str, Rule]) -> None:
        self._open: dict[str, _Open] = {}
        self._waiting: dict[str, deque[_Hit]] = {}
        self._rules: dict[str, Rule] = {}
        self.configure(labels, rules)

    def configure(self, labels: Sequence[str], rules: Mapping[str, Rule]) -> None:
        """Open incidents go on. One whose rule is gone ends as that rule said."""
        self._labels = tuple(labels)
        self._rules = {label: self._rules[label] for label in self._open} | dict(rules)
        self._waiting.clear()
        limits = [logit_of(rules[label].threshold) if label in rules else math.inf for label in labels]
        self._limits = np.array(limits, np.float32)

    def push(self, evidence: Iterable[Evidence], now: int, offset: int = 0) -> list[Detection]:
        """`now` is the sample that the audio has reached; `offset` is the listener's sample 0."""
        detections = []
        for item in evidence:
            for index in (item.logits >= self._limits).nonzero()[0].tolist():
                hit = _hit(item, index, offset)
                detections += self._end_quiet(hit.end)
                detections += self._take(self._labels[index], hit)
        return detections + self._end_quiet(now)

    def flush(self) -> list[Detection]:
        self._waiting.clear()
        return [self._end(label) for label in list(self._open)]

    def _take(self, label: str, hit: _Hit) -> list[Detection]:
        incident = self._open.get(label)
        if incident is None:
            return self._consider_starting(label, hit)
        incident.heard_until = max(incident.heard_until, hit.end)
        if hit.confidence > incident.best.confidence:
            incident.best = hit
        if hit.start < incident.counted_until:
            return []
        incident.counted_until = hit.end
        incident.count += 1
        backoff_s = min(2 ** (incident.updates - _PROMPT_UPDATES), _LONGEST_BACKOFF_S)
        if hit.end - incident.told_at < max(self._rules[label].update_s, backoff_s) * RATE_HZ:
            return []
        incident.told_at = hit.end
        incident.updates += 1
        return [_detection(label, "update", incident, hit, hit.onset, hit.end)]

    def _consider_starting(self, label: str, hit: _Hit) -> list[Detection]:
        rule = self._rules[label]
        hits = self._waiting.setdefault(label, deque())
        while hits and hit.end - hits[0].end > rule.within_s * RATE_HZ:
            hits.popleft()
        if not hits or hit.start >= hits[-1].end:
            hits.append(hit)
        if len(hits) < rule.hits:
            return []
        del self._waiting[label]
        best = max(hits, key=lambda each: each.confidence)
        incident = self._open[label] = _Open(hits[0].onset, best, hit.end, hit.end, hit.end, len(hits))
        return [_detection(label, "start", incident, hit, incident.began, hit.end)]

    def _end_quiet(self, now: int) -> list[Detection]:
        over = [
            label
            for label, incident in self._open.items()
            if now - incident.heard_until > self._rules[label].quiet_s * RATE_HZ
        ]
        return [self._end(label) for label in over]

    def _end(self, label: str) -> Detection:
        incident = self._open.pop(label)
        return _detection(label, "end", incident, incident.best, incident.began, incident.heard_until)


def _hit(item: Evidence, index: int, offset: int) -> _Hit:
    hmm_score = math.nan if item.hmm_scores is None else float(item.hmm_scores[index])
    return _Hit(
        item.start + offset,
        item.end + offset,
        item.onset + offset,
        confidence_of(float(item.logits[index])),
        hmm_score if math.isfinite(hmm_score) else None,
        item.band_hz,
    )


def _detection(label: str, phase: Phase, incident: _Open, hit: _Hit, start: int, end: int) -> Detection:
    return Detection(
        label, phase, incident.began, start, end, hit.confidence, incident.count, hit.hmm_score, hit.band_hz
    )
