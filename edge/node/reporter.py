"""Detections become alerts: dated, stored, printed, and given a clip."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from edge.audio.samples import RATE_HZ
from edge.detectors.kinds import THREATS, Kind
from edge.mqtt.messages.alert import Alert, new_id
from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Delivery, Entry
from edge.node.clips import CLIP_S, Clips
from edge.node.live_pipeline import Hearing
from edge.pipeline.alert_fields import heard_at, measured_fields
from edge.pipeline.incidents import Detection
from edge.system.clock import Clock

log = logging.getLogger(__name__)

_CLIP_LEAD = 2 * RATE_HZ
_CLIP_LENGTH = CLIP_S * RATE_HZ


@dataclass(frozen=True)
class _Incident:
    id: str
    kind: Kind
    common_name: str | None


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
        self._incidents: dict[tuple[str, bool], _Incident] = {}
        self._wanted_clips: list[_WantedClip] = []

    def store(self, detections: list[Detection], hearing: Hearing, delivery: Delivery) -> list[Alert]:
        alerts = self._outbox.add([self._entry(detection, hearing, delivery) for detection in detections])
        for alert in alerts:
            try:
                self._show(alert)
            except OSError as error:
                log.warning("an alert could not be printed: %s", error.strerror)
        return alerts

    def is_recording(self, alert_id: str) -> bool:
        return any(clip.alert == alert_id for clip in self._wanted_clips)

    def keep_clips(self, hearing: Hearing, everything: bool = False) -> None:
        """Write the clips whose last second has been heard."""
        for clip in self._wanted_clips.copy():
            if everything or clip.start + _CLIP_LENGTH <= hearing.position:
                self._wanted_clips.remove(clip)
                samples = hearing.history.between(clip.start, clip.start + _CLIP_LENGTH)
                self._clips.keep(clip.alert, clip.threat, samples)

    def _entry(self, detection: Detection, hearing: Hearing, delivery: Delivery) -> Entry:
        label, plan = detection.label, hearing.plan
        key = label, detection.possible
        if detection.phase == "start":
            # A possible incident that turns sure keeps its id.
            self._incidents[key] = self._incidents.pop((label, True), None) or _Incident(
                new_id(), plan.kind_of(label), plan.models.species.common_names.get(label)
            )
        incident = self._incidents.pop(key) if detection.phase == "end" else self._incidents[key]
        moment = hearing.moment_of(heard_at(detection))
        synced = moment.recorded or self._clock.synced
        alert = Alert(
            id=new_id(),
            node=self._node,
            kind=incident.kind,
            incident=incident.id,
            time=datetime.fromtimestamp(moment.seconds, UTC)
            if moment.recorded
            else self._clock.time_of(moment.seconds),
            clock="synced" if synced else "unsynced",
            common_name=incident.common_name,
            clip=(detection.phase != "end" and self._clips.quota_mb > 0) or None,
            **measured_fields(detection),
        )
        if alert.clip:
            start = max(detection.start - _CLIP_LEAD, detection.end - _CLIP_LENGTH)
            self._wanted_clips.append(_WantedClip(alert.id, alert.kind in THREATS, start))
        return Entry(alert, delivery) if synced else Entry(alert, delivery, self._clock.boot, moment.seconds)
