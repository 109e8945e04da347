"""Evidence in, incidents out: a start, some updates and an end for each."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.evidence import Evidence
from edge.detectors.kinds import Phase
from edge.pipeline.hits import Hit, HitRun
from edge.pipeline.rounds import rounds_of
from edge.pipeline.rules import Rule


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
    """Rounds so far, and hits that hold no timed round and do not overlap."""
    hmm_score: float | None = None
    band_hz: tuple[float, float] | None = None
    possible: bool = False
    """A possible incident has no end if it turns sure: a sure start of its label takes it over."""
    peak: float = 0
    resumed: bool = False
    rounds: int = 0
    onsets: tuple[int, ...] = ()
    """Of the rounds that no earlier detection of the incident gave."""


def confidence_of(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def logit_of(confidence: float) -> float:
    return math.inf if confidence >= 1 else math.log(confidence / (1 - confidence))


class Incidents:
    """Follows one listener. A label with no rule is ignored.

    The sure level never looks at the possible one. A fainter hit waits for one window's length, since it is
    often just the edge of a sure sound, and is then dropped.
    """

    def __init__(self, labels: Sequence[str], rules: Mapping[str, Rule]) -> None:
        self._sure, self._possible = _Level(possible=False), _Level(possible=True)
        self._faint: list[tuple[str, Hit]] = []
        self.configure(labels, rules)

    def configure(self, labels: Sequence[str], rules: Mapping[str, Rule]) -> None:
        """Open incidents go on. One whose rule is gone ends as that rule said."""
        self._labels, self._rules = tuple(labels), dict(rules)
        self._sure.configure(rules)
        self._possible.configure(rules)
        self._faint = [(label, hit) for label, hit in self._faint if label in rules]
        self._limits, self._lowest = np.full((2, len(labels)), np.inf, np.float32)
        for index, label in enumerate(labels):
            if rule := rules.get(label):
                self._limits[index] = logit_of(rule.threshold)
                self._lowest[index] = logit_of(rule.lowest_threshold)

    def push(self, evidence: Iterable[Evidence], now: int, offset: int = 0) -> list[Detection]:
        """`now` is the sample that the audio has reached; `offset` is the listener's sample 0."""
        detections = []
        for item in evidence if self._rules else ():
            for index in (item.logits >= self._lowest).nonzero()[0].tolist():
                label, hit = self._labels[index], self._hit(item, index, offset)
                detections += self._release_faint(hit.end)
                if item.logits[index] >= self._limits[index]:
                    detections += self._take_sure(label, hit)
                if self._lowest[index] < self._limits[index] and not self._is_covered(label, hit):
                    self._faint.append((label, hit))
        if self._sure.open or self._possible.open or self._faint:
            detections += self._sure.reach(now) + self._release_faint(now)
        return detections

    def flush(self) -> list[Detection]:
        return self._sure.flush() + self._release_faint(math.inf) + self._possible.flush()

    def _take_sure(self, label: str, hit: Hit) -> list[Detection]:
        detections = self._sure.take(label, hit)
        if any(detection.phase == "start" for detection in detections):
            self._possible.forget(label)
        self._faint = [faint for faint in self._faint if not self._is_covered(*faint)]
        return detections

    def _is_covered(self, label: str, hit: Hit) -> bool:
        """By a sure incident. A fainter shot is another shot, but a fainter saw is the same saw."""
        run, rule = self._sure.open.get(label), self._rules[label]
        pause = 0 if rule.times_rounds else rule.quiet_s * RATE_HZ
        return run is not None and hit.start < run.heard_until + pause

    def _release_faint(self, now: float) -> list[Detection]:
        detections = []
        while self._faint and now >= 2 * self._faint[0][1].end - self._faint[0][1].start:
            detections += self._possible.take(*self._faint.pop(0))
        return detections + self._possible.reach(self._faint[0][1].end if self._faint else now)

    def _hit(self, item: Evidence, index: int, offset: int) -> Hit:
        counts_rounds = self._rules[self._labels[index]].times_rounds
        rounds = tuple(onset + offset for onset in rounds_of(item) if counts_rounds)
        hmm_score = math.nan if item.hmm_scores is None else float(item.hmm_scores[index])
        return Hit(
            item.start + offset,
            item.end + offset,
            rounds[0] if rounds else item.onset + offset,
            confidence_of(float(item.logits[index])),
            hmm_score if math.isfinite(hmm_score) else None,
            item.band_hz,
            rounds,
        )


class _Level:
    """The sure incidents, or the possible ones: at most one for each label."""

    def __init__(self, possible: bool) -> None:
        self.open: dict[str, HitRun] = {}
        self._possible = possible
        self._waiting: dict[str, deque[Hit]] = {}
        self._rules: dict[str, Rule] = {}

    def configure(self, rules: Mapping[str, Rule]) -> None:
        self._rules = {label: self._rules[label] for label in self.open} | dict(rules)
        self._waiting.clear()

    def take(self, label: str, hit: Hit) -> list[Detection]:
        detections = self.reach(hit.end)
        if (run := self.open.get(label)) is None:
            return detections + self._consider_starting(label, hit)
        if run.add(hit, self._rules[label]):
            detections.append(self._tell(label, "update", hit.end))
        return detections

    def reach(self, now: float) -> list[Detection]:
        """What falls due with no further hit."""
        detections = []
        for label, run in list(self.open.items()):
            rule = self._rules[label]
            over = run.heard_until + rule.quiet_s * RATE_HZ
            if (due := run.due(rule)) < now and (due <= over or run.resumed):
                detections.append(self._tell(label, "update", due))
            if over < now and not run.resumed:
                detections.append(self._tell(label, "end", over))
        return detections

    def forget(self, label: str) -> None:
        self.open.pop(label, None)
        self._waiting.pop(label, None)

    def flush(self) -> list[Detection]:
        self._waiting.clear()
        return [self._tell(label, "end", math.inf) for label in list(self.open)]

    def _consider_starting(self, label: str, hit: Hit) -> list[Detection]:
        rule = self._rules[label]
        hits = self._waiting.setdefault(label, deque())
        while hits and hit.end - hits[0].end > rule.within_s * RATE_HZ:
            hits.popleft()
        if not hits or hit.start >= hits[-1].end:
            hits.append(hit)
        if len(hits) < rule.hits:
            return []
        self.open[label] = HitRun(self._waiting.pop(label), self._possible)
        return [self._tell(label, "start", hit.end)]

    def _tell(self, label: str, phase: Phase, at: float) -> Detection:
        run = self.open.pop(label) if phase == "end" else self.open[label]
        hit = run.best if phase == "end" else run.latest
        start = run.began if phase != "update" else run.untold[0] if run.untold else hit.onset
        detection = Detection(
            label,
            phase,
            run.began,
            start,
            run.heard_until if phase == "end" else hit.end,
            hit.confidence,
            run.count,
            hit.hmm_score,
            hit.band_hz,
            self._possible,
            run.best.confidence,
            run.resumed and phase == "update",
            run.rounds,
            tuple(run.untold),
        )
        run.told(at, update=phase == "update")
        return detection
