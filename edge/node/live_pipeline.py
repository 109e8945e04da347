"""The pipeline as the daemon runs it: tied to time, shedding work under load, and counting losses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from edge.analysis.plan import Plan
from edge.audio.health import INSPECT_S, Health
from edge.audio.history import History
from edge.audio.sample_clock import SampleClock
from edge.audio.samples import RATE_HZ, Samples
from edge.audio.source import CHUNK_S, Chunk, Moment
from edge.node.clips import CLIP_S
from edge.pipeline.incidents import Detection
from edge.pipeline.lanes import Pipeline
from edge.system.clock import Clock

_SHED_ABOVE_S = 4.0
_RESUME_AFTER_S = 30.0
_WINDOW_CHECK_S = 20
_LONGEST_HISTORY_S = 60


@dataclass
class Seconds:
    analysed: float = 0
    lost: float = 0
    species_shed: float = 0
    lag: float = 0


def _history_s(plan: Plan) -> float:
    """Enough for the clip of the slowest alert."""
    return min(plan.longest_wait_s + CHUNK_S + CLIP_S, _LONGEST_HISTORY_S)


class LivePipeline:
    def __init__(
        self, plan: Plan, clock: Clock, report: Callable[[list[Detection]], None], live: bool = False
    ) -> None:
        self.plan = plan
        self.saving_power = False
        self.seconds = Seconds()
        self.health = Health()
        self.history = History(_history_s(plan))
        self._clock, self._report = clock, report
        self._sounds, self._species = plan.lanes(live)
        self._species.caller_catches_up = True
        self._pipeline = Pipeline([self._sounds, self._species])
        self._pipeline.on_samples = self._on_samples
        self._sample_clock = SampleClock()
        self._reached: Moment | None = None
        self._closed: frozenset[str] = frozenset()
        self._windows_checked = -math.inf
        self._shed_until = -math.inf
        self._inspect_at = INSPECT_S * RATE_HZ

    @property
    def position(self) -> int:
        return self._pipeline.position

    @property
    def wanted(self) -> bool:
        """Whether any label is inside its listening window."""
        labels = [*self.plan.sound_rules, *(() if self.saving_power else self.plan.species_rules)]
        return not self._closed.issuperset(labels)

    @property
    def shedding(self) -> bool:
        return self.position < self._shed_until

    def moment_of(self, sample: int) -> Moment:
        return self._sample_clock.moment_of(sample)

    def take(self, chunk: Chunk) -> None:
        duration_s = len(chunk.frames) / chunk.rate_hz
        if chunk.spliced or self._reached is None:
            self._splice(Moment(chunk.ended.seconds - duration_s, chunk.ended.recorded), chunk.dropped_s)
        self._follow_windows(chunk.ended)
        if chunk.lag_s > _SHED_ABOVE_S:
            self._shed_until = self.position + _RESUME_AFTER_S * RATE_HZ
        self._species.paused = self.saving_power or self.shedding
        self.health.push_frames(chunk.frames)
        self._sample_clock.push(duration_s, chunk.ended)
        detections = self._pipeline.push(chunk.frames, chunk.rate_hz)
        self._reached = chunk.ended
        self.seconds.lag = chunk.lag_s
        self.seconds.species_shed += duration_s * self._species.paused
        if self.health.deafness:
            self.seconds.lost += duration_s
        else:
            self.seconds.analysed += duration_s
        self._report(detections)
        if detections := self._species.catch_up():
            self._report(detections)

    def idle(self, now: Moment, lost: bool) -> None:
        """No audio came. Time passes all the same, so that incidents end."""
        gap_s = max(0, now.seconds - self._reached.seconds) if self._reached else 0
        self.seconds.lost += gap_s * lost
        self._skip(gap_s, now)
        self._follow_windows(now)

    def follow(self, plan: Plan) -> None:
        """Change settings without dropping audio or open incidents."""
        self.plan = plan
        self.history.keep_s = _history_s(plan)
        self._windows_checked = -math.inf
        self._configure()

    def flush(self) -> None:
        self._report(self._pipeline.flush())

    def _splice(self, begins: Moment, dropped_s: float) -> None:
        reached = self._reached or begins
        gap_s = begins.seconds - reached.seconds
        if begins.recorded != reached.recorded or (begins.recorded and gap_s < -1):
            self.flush()  # Another recorder's time: its incidents are not this one's.
            gap_s = 0
        gap_s = max(gap_s, dropped_s, 0)
        self.seconds.lost += gap_s * (not begins.recorded)
        self._skip(gap_s, begins)

    def _skip(self, gap_s: float, to: Moment) -> None:
        detections = self._pipeline.skip(gap_s)
        self._reached = to
        self._sample_clock.skip_to(self.position)
        self._report(detections)

    def _follow_windows(self, now: Moment) -> None:
        if abs(now.seconds - self._windows_checked) < _WINDOW_CHECK_S:
            return
        self._windows_checked = now.seconds
        closed: frozenset[str] = frozenset()
        # A clock that may be wrong must not make the node deaf at the wrong hours.
        if now.recorded:
            closed = self.plan.closed_at(datetime.fromtimestamp(now.seconds, UTC))
        elif self._clock.synced:
            closed = self.plan.closed_at(self._clock.time_of(now.seconds))
        if closed != self._closed:
            self._closed = closed
            self._configure()

    def _configure(self) -> None:
        models = self.plan.models
        for lane, listener, rules in (
            (self._sounds, models.sounds, self.plan.sound_rules),
            (self._species, models.species, self.plan.species_rules),
        ):
            in_force = {label: rule for label, rule in rules.items() if label not in self._closed}
            self._report(lane.configure(listener, in_force, self.position))

    def _on_samples(self, samples: Samples, end: int) -> None:
        self.history.push(samples, end)
        self.health.push_samples(samples)
        if end >= self._inspect_at:
            recent = self.history.between(end - INSPECT_S * RATE_HZ, end)
            if len(recent) == INSPECT_S * RATE_HZ:
                self.health.inspect(recent)
                self._inspect_at = end + 60 * RATE_HZ
