"""A make-believe node that speaks the real wire format, for the demo and the benchmark."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile

from edge.audio import synthetic, synthetic_song
from edge.audio.samples import RATE_HZ
from edge.detectors.kinds import kind_of_sound
from edge.mqtt.messages.alert import Alert, new_id
from edge.mqtt.messages.requests import AnyRequest, ClipRequest, Reply, SettingsRequest
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.topics import Topics
from edge.station.clock import from_ms
from edge.station.intake import Incoming

_CLIP_S = 6
_THRESHOLDS = {"chainsaw": 0.8, "gunshot": 0.85}


class SimulatedNode:
    def __init__(self, name: str, prefix: str = "forest", **facts: Any) -> None:
        """`facts` are fields of its status."""
        self.name = name
        self.topics = Topics(prefix, name)
        self.facts = {
            "state": "listening",
            "thresholds": _THRESHOLDS,
            "allows": ("clip", "settings"),
            **facts,
        }
        self.stream = new_id()[:8]
        self.alerts: list[Alert] = []
        self._numbered = 0

    def alert(self, label: str, time_ms: int, **fields: Any) -> Incoming:
        """The start of a new incident, unless `fields` say otherwise."""
        usual = {
            "id": new_id(),
            "node": self.name,
            "kind": "species" if " " in label else kind_of_sound(label),
            "label": label,
            "incident": new_id(),
            "phase": "start",
            "time": from_ms(time_ms),
            "clock": "synced",
            "confidence": 0.9,
            "clip": True,
        }
        if not fields.get("possible"):
            self._numbered += 1
            usual |= {"stream": self.stream, "seq": self._numbered}
        self.alerts.append(Alert.model_validate(usual | fields))
        return self._published(self.alerts[-1])

    def update(self, time_ms: int, **fields: Any) -> Incoming:
        """More of its latest incident."""
        last = self.alerts[-1]
        same = {"incident": last.incident, "confidence": last.confidence, "possible": last.possible}
        return self.alert(last.label, time_ms, **same | {"phase": "update"} | fields)

    def end(self, time_ms: int, **fields: Any) -> Incoming:
        return self.update(time_ms, **{"phase": "end", "clip": None} | fields)

    def status(self, time_ms: int, **fields: Any) -> Incoming:
        usual = {"node": self.name, "time": from_ms(time_ms), "clock": "synced", "interval_s": 900}
        progress = {"stream": self.stream, "sent_through": self._numbered}
        return self.topics.status, Status.model_validate(usual | progress | self.facts | fields).encode()

    def answer(self, payload: bytes, time_ms: int) -> Iterator[Incoming]:
        request, resent = AnyRequest.model_validate_json(payload).root, None
        if isinstance(request, ClipRequest):
            alert = next(each for each in self.alerts if each.id == request.alert)
            yield self.topics.clip(alert.id), _opus(alert)
        elif isinstance(request, SettingsRequest):
            thresholds = dict(self.facts["thresholds"])
            for label, entry in request.detect.items():
                thresholds[label] = (entry or {}).get("threshold", _THRESHOLDS.get(label, 0.8))
            self.facts |= {"thresholds": thresholds, "settings_request": request.id}
            yield self.status(time_ms)
        else:
            numbered = [alert for alert in self.alerts if not alert.possible]
            held = [alert for first, last in request.ranges for alert in numbered[first - 1 : last]]
            yield from map(self._published, held)
            resent = len(held)
        yield self.topics.reply, Reply(request=request.id, ok=True, resent=resent).encode()

    def _published(self, alert: Alert) -> Incoming:
        return self.topics.of(alert), alert.encode()


def _opus(alert: Alert) -> bytes:
    rng = np.random.default_rng(alert.seq or 0)
    if alert.kind == "chainsaw":
        sound = synthetic.chainsaw(_CLIP_S, rng)
    else:
        sound = synthetic.gunshot(rng) if alert.kind == "gunshot" else synthetic_song.song()
    samples = rng.normal(0, 0.004, _CLIP_S * RATE_HZ)
    heard = samples[RATE_HZ // 2 :][: len(sound)]
    heard += 0.5 * sound[: len(heard)]
    opus = io.BytesIO()
    soundfile.write(opus, samples, RATE_HZ, "OPUS", format="OGG")
    return opus.getvalue()
