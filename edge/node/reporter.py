"""Detections become alerts: dated, stored, printed, and given a clip."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from edge.analysis.plan import Plan
from edge.audio.samples import RATE_HZ
from edge.audio.source import Moment
from edge.detectors.kinds import THREATS, Kind, Phase
from edge.mqtt.messages.alert import LONGEST_OFFSET_MS, Alert, new_id
from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Delivery, Entry
from edge.node.clips import CLIP_S, Clips
from edge.node.live_pipeline import LivePipeline
from edge.pipeline.alert_fields import heard_at, measured_fields
from edge.pipeline.incidents import Detection
from edge.system.clock import Clock

log = logging.getLogger(__name__)

_CLIP_LEAD = 2 * RATE_HZ
_CLIP_LENGTH = CLIP_S * RATE_HZ


@dataclass
class _ReportedIncident:
    id: str
    kind: Kind
    common_name: str | None
    lanes: int = 0
    """In how many it is open."""


@dataclass(frozen=True)
class _WantedClip:
    alert: str
    threat: bool
    start: int


class Reporter:
    def __init__(
        self, node: str, clock: Clock, outbox: Outbox, clips: Clips, show: Callable[[Alert], None]
    ) -> None:
        self._node, self._clock, self._outbox, self._clips, self._show = node, clock, outbox, clips, show
        self._incidents: dict[tuple[str, bool], _ReportedIncident] = {}
        self._wanted_clips: list[_WantedClip] = []

    def store(self, detections: list[Detection], pipeline: LivePipeline, delivery: Delivery) -> list[Alert]:
        alerts = self._outbox.add(list(self._entries(detections, pipeline, delivery)))
        for alert in alerts:
            try:
                self._show(alert)
            except OSError as error:
                log.warning("an alert could not be printed: %s", error.strerror)
        return alerts

    def is_recording(self, alert_id: str) -> bool:
        return any(clip.alert == alert_id for clip in self._wanted_clips)

    def keep_clips(self, pipeline: LivePipeline, everything: bool = False) -> None:
        """Write the clips whose last second has been heard."""
        for clip in self._wanted_clips.copy():
            if everything or clip.start + _CLIP_LENGTH <= pipeline.position:
                self._wanted_clips.remove(clip)
                samples = pipeline.history.between(clip.start, clip.start + _CLIP_LENGTH)
                self._clips.keep(clip.alert, clip.threat, samples)

    def _follow(self, detection: Detection, plan: Plan) -> tuple[_ReportedIncident, Phase | None]:
        """The detection's incident, and its phase there. Both lanes may hear a threat: it is one incident."""
        label, key = detection.label, (detection.label, detection.possible)
        # A possible incident that turns sure keeps its id.
        turns_sure = detection.phase == "start" and not detection.possible
        possible = self._incidents.pop((label, True), None) if turns_sure else None
        if key not in self._incidents:
            common_name = plan.models.species.common_names.get(label)
            self._incidents[key] = _ReportedIncident(
                possible.id if possible else new_id(), plan.kind_of(label), common_name
            )
        incident = self._incidents[key]
        if detection.phase == "start":
            incident.lanes += 1
            return incident, "start" if incident.lanes == 1 else "update"
        if detection.phase == "end":
            incident.lanes -= 1
            if incident.lanes > 0:
                return incident, None
            del self._incidents[key]
        return incident, detection.phase

    def _entries(
        self, detections: list[Detection], pipeline: LivePipeline, delivery: Delivery
    ) -> Iterator[Entry]:
        for detection in detections:
            incident, phase = self._follow(detection, pipeline.plan)
            if phase:
                yield self._entry(replace(detection, phase=phase), incident, pipeline, delivery)

    def _entry(
        self, detection: Detection, incident: _ReportedIncident, pipeline: LivePipeline, delivery: Delivery
    ) -> Entry:
        moment = pipeline.moment_of(heard_at(detection))
        synced = moment.recorded or self._clock.synced
        time = (
            datetime.fromtimestamp(moment.seconds, UTC)
            if moment.recorded
            else self._clock.time_of(moment.seconds)
        )
        # An alert's time is cut to the millisecond, and the offsets make up for that.
        origin_s = moment.seconds - time.microsecond % 1000 / 1e6
        onsets_ms = tuple(
            round(1000 * (pipeline.moment_of(at).seconds - origin_s), 1) for at in detection.onsets
        )
        # An update may have been held back for longer than the audio is kept.
        has_audio = pipeline.position - detection.end < (pipeline.history.keep_s - CLIP_S / 2) * RATE_HZ
        alert = Alert(
            id=new_id(),
            node=self._node,
            kind=incident.kind,
            incident=incident.id,
            time=time,
            clock="synced" if synced else "unsynced",
            common_name=incident.common_name,
            clip=(detection.phase != "end" and self._clips.quota_mb > 0 and has_audio) or None,
            onsets_ms=tuple(offset for offset in onsets_ms if abs(offset) <= LONGEST_OFFSET_MS) or None,
            clock_error_ms=self._error_ms(moment) if onsets_ms else None,
            **measured_fields(detection),
        )
        if alert.clip:
            start = max(detection.start - _CLIP_LEAD, detection.end - _CLIP_LENGTH)
            self._wanted_clips.append(
                _WantedClip(alert.id, alert.kind in THREATS and not alert.possible, start)
            )
        return Entry(alert, delivery) if synced else Entry(alert, delivery, self._clock.boot, moment.seconds)

    def _error_ms(self, moment: Moment) -> float | None:
        """Of a recorder's clock, only the user can know."""
        error_ms = self._clock.stated_error_ms if moment.recorded else self._clock.error_ms
        return None if error_ms is None else round(min(error_ms, LONGEST_OFFSET_MS), 2)
