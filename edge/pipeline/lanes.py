"""Audio in, detections out. There is no I/O, clock or thread here: time is the sample index."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import numpy as np

from edge.audio.conditioner import Conditioner
from edge.audio.samples import RATE_HZ, Frames, Samples
from edge.detectors.evidence import Evidence, Listener
from edge.pipeline.incidents import Detection, Incidents, logit_of
from edge.pipeline.rounds import RoundTimer
from edge.pipeline.rules import Rule


class Lane:
    """A listener and its incidents. While it has no rules or is paused, it costs nothing.

    It lets `batch_s` of audio gather before it works: only the first second then finds the caches cold.
    A listener with `push_each` gets the blocks together.
    Its listener hears `lead_s` of silence first, and so finishes each step that much earlier in the audio.
    """

    def __init__(
        self, listener: Listener, rules: Mapping[str, Rule], batch_s: float = 0, lead_s: float = 0
    ) -> None:
        self.paused = False
        self.caller_catches_up = False
        """Whether a batch that is due waits for `catch_up`, so that another lane's alerts leave first."""
        self.on_evidence: Callable[[list[Evidence]], None] | None = None
        self.timed_from = 1.0
        """What `on_evidence` gets may meet other rules, so its rounds are timed from this confidence up."""
        self._listener = listener
        self._rules = rules
        self._incidents = Incidents(listener.labels, rules)
        self._offset: int | None = None
        self._batch = batch_s * RATE_HZ
        self._lead = np.zeros(round(lead_s * RATE_HZ), np.float32)
        self._gathered: list[Samples] = []
        self.reached = 0
        """The index just past the block whose evidence is being judged."""
        self._given = 0
        self._timer = RoundTimer(0)

    def configure(self, listener: Listener, rules: Mapping[str, Rule], now: int) -> list[Detection]:
        detections = self.interrupt(now) if listener is not self._listener or not rules else self._work()
        self._listener, self._rules = listener, rules
        self._incidents.configure(listener.labels, rules)
        return detections

    def push(self, samples: Samples, now: int) -> list[Detection]:
        """`now` is the index just past `samples`."""
        if self.paused or not (self._rules or self.on_evidence):
            return self.interrupt(now)
        if self._offset is None:
            self._offset = self.reached = now - len(samples) - len(self._lead)
            self._timer = RoundTimer(len(self._lead))
            if len(self._lead):
                self._gathered.append(self._lead)
        if not self._batch:
            self._timer.push(samples)
        self._gathered.append(samples)
        self._given = now
        return [] if self.caller_catches_up else self.catch_up()

    def catch_up(self) -> list[Detection]:
        return self._work() if self._given - self.reached >= self._batch else []

    def interrupt(self, now: int) -> list[Detection]:
        """The listener's stream ends here. Incidents stay open."""
        detections = self._work()
        offset, self._offset = self._offset, None
        return detections + self._judge([] if offset is None else self._listener.flush(), now, offset or 0)

    def end_incidents(self) -> list[Detection]:
        return self._incidents.flush()

    def _work(self) -> list[Detection]:
        if not self._gathered:
            return []
        detections = []
        push_each = getattr(self._listener, "push_each", None)
        heard = push_each(self._gathered) if push_each else map(self._listener.push, self._gathered)
        for samples, evidence in zip(self._gathered, heard, strict=True):
            self.reached += len(samples)
            detections += self._judge(evidence, self.reached, self._offset or 0)
        self._gathered.clear()
        return detections

    def _judge(self, evidence: list[Evidence], now: int, offset: int) -> list[Detection]:
        if evidence and not self._batch and "gunshot" in self._listener.labels:
            evidence = self._with_rounds(evidence)
        if evidence and self.on_evidence:
            self.on_evidence(evidence)
        return self._incidents.push(evidence, now, offset)

    def _with_rounds(self, evidence: list[Evidence]) -> list[Evidence]:
        rule, shot = self._rules.get("gunshot"), self._listener.labels.index("gunshot")
        limit = _limit(min(rule.lowest_threshold, self.timed_from) if rule else self.timed_from)
        return [self._timer.timed(item) if item.logits.item(shot) >= limit else item for item in evidence]


@lru_cache
def _limit(confidence: float) -> float:
    """Rounded as the incident stage rounds it."""
    return float(np.float32(logit_of(confidence)))


class Pipeline:
    """Any chunking of the same audio gives the same detections, in the same order."""

    def __init__(self, lanes: Iterable[Lane]) -> None:
        self.position = 0
        self.on_samples: Callable[[Samples, int], None] | None = None
        """Gets each conditioned block and the index just past it."""
        self._lanes = tuple(lanes)
        self._rate_hz = RATE_HZ
        self._conditioner = Conditioner(RATE_HZ)

    def push(self, frames: Frames, rate_hz: int) -> list[Detection]:
        detections = []
        if rate_hz != self._rate_hz:
            detections = self.skip(0)
            self._conditioner, self._rate_hz = Conditioner(rate_hz), rate_hz
        return detections + self._hear(self._conditioner.push(frames))

    def skip(self, seconds: float) -> list[Detection]:
        """A gap. Listeners start afresh after it, so that they never hear a splice."""
        detections = self._hear(self._conditioner.flush()) + self._interrupt()
        self.position += round(seconds * RATE_HZ)
        return detections + self._interrupt()

    def flush(self) -> list[Detection]:
        """The end of the audio: judge what is left, and end every incident."""
        detections = self.skip(0)
        ends = [detection for lane in self._lanes for detection in lane.end_incidents()]
        return detections + sorted(ends, key=lambda detection: detection.end)

    def _interrupt(self) -> list[Detection]:
        return [detection for lane in self._lanes for detection in lane.interrupt(self.position)]

    def _hear(self, blocks: list[Samples]) -> list[Detection]:
        detections = []
        for samples in blocks:
            self.position += len(samples)
            if self.on_samples:
                self.on_samples(samples, self.position)
            for lane in self._lanes:
                detections += lane.push(samples, self.position)
        return detections
