"""`station --demo`: a simulated fleet in place of the broker. Everything after that is real."""

import math
import random
import threading
from datetime import datetime, time, timedelta
from typing import Any

from edge import __version__
from edge.station import fleet, requests, verdicts
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS, now_ms, to_ms
from edge.station.context import Station
from edge.station.intake import Incoming
from edge.station.location import locator
from edge.station.simulated import SimulatedNode

# Kilometres east and north of the middle.
_PLACES = {
    "ridge-01": (-3.1, 1.5),
    "ridge-02": (-1.7, 1.9),
    "ridge-03": (-0.2, 1.4),
    "north-gate": (1.6, 2.0),
    "old-oaks": (-2.2, 0.2),
    "river-01": (0.3, 0.1),
    "river-02": (1.7, 0.6),
    "river-03": (1.5, -0.7),
    "salt-lick": (3.3, 1.1),
    "marsh-01": (-3.0, -1.2),
    "marsh-02": (-1.0, -1.3),
    "south-road": (3.0, -1.6),
}
_FAULTS: dict[str, dict[str, Any]] = {
    "marsh-01": {"battery": {"tier": "saving", "percent": 31}},
    "ridge-03": {"microphone": {"state": "ok", "noise_floor_db": -44, "faults": ["hum"]}},
    "north-gate": {
        "state": "deaf",
        "microphone": {"state": "missing"},
        "problems": ["no microphone is found"],
    },
}
_SILENT = "south-road"
_PLANNED = "marsh-03", (0.6, -1.8)
_GUN = (1.2, 0.2)
_EARSHOT_KM = 2.4
_SOUND_KM_S = 0.34
# Common name, incidents a day, and the hour of the peak with its width.
_BIRDS = {
    "Parus major": ("Great Tit", 38, 8, 2.6),
    "Turdus merula": ("Eurasian Blackbird", 30, 5.5, 1.3),
    "Erithacus rubecula": ("European Robin", 24, 6.5, 1.8),
    "Fringilla coelebs": ("Common Chaffinch", 20, 10.5, 3.2),
    "Turdus philomelos": ("Song Thrush", 12, 19, 1.2),
    "Cuculus canorus": ("Common Cuckoo", 6, 7, 2),
    "Strix aluco": ("Tawny Owl", 5, 23, 1.8),
}
_DAYS = 14
_STEP_S = 0.5


class Demo:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._random = random.Random(1)
        self._nodes = {name: self._node(name, *place) for name, place in _PLACES.items()}
        self._hearing = [node for name, node in self._nodes.items() if name not in ("north-gate", _SILENT)]
        self._play_history(now_ms())

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_STEP_S):
            now = now_ms()
            with self._station.database.writing() as db:
                asked = requests.take_unsent(db, now)
            messages = [each for _, node, body in asked for each in self._nodes[node].answer(body, now)]
            if self._about_every(20):
                messages += self._bird(self._random.choice(list(_BIRDS)), now)
            if self._about_every(600):
                messages += self._shot(now)
            if self._about_every(60):
                messages += self._statuses(now)
            self._station.intake.take(messages, now)

    def _about_every(self, seconds: float) -> bool:
        return self._random.random() < _STEP_S / seconds

    def _node(self, name: str, east_km: float, north_km: float) -> SimulatedNode:
        facts = {
            **dict(zip(("latitude", "longitude"), _position(east_km, north_km), strict=True)),
            "battery": {"tier": "normal", "percent": self._random.randint(62, 98)},
            "microphone": {"state": "ok", "noise_floor_db": self._random.uniform(-68, -55)},
            "uptime_s": self._random.randint(5, 90) * 86_400,
            "temperature_c": self._random.uniform(24, 38),
            "disk_free_mb": self._random.randint(18_000, 24_000),
            "backlog": 0,
            "versions": {"code": __version__},
        }
        return SimulatedNode(name, self._station.prefix, **facts | _FAULTS.get(name, {}))

    def _play_history(self, now: int) -> None:
        for time_ms in range(now - 7 * DAY_MS, now, 4 * HOUR_MS):
            awake = [
                node for name, node in self._nodes.items() if name != _SILENT or now - time_ms > 9 * HOUR_MS
            ]
            self._station.intake.take([self._earlier_status(node, time_ms, now) for node in awake], time_ms)
        messages = self._statuses(now)
        midnight = datetime.combine(datetime.now().astimezone(), time()).astimezone()
        for day in range(_DAYS):
            weather = self._random.uniform(0.3, 1.2)
            for label, (_, a_day, peak_h, width_h) in _BIRDS.items():
                for _ in range(round(a_day * weather * self._random.uniform(0.6, 1.3))):
                    sung = to_ms(midnight + timedelta(-day, hours=self._random.gauss(peak_h, width_h) % 24))
                    if sung < now:
                        messages += self._bird(label, sung)
        messages += self._saw("marsh-02", now - 3 * DAY_MS - HOUR_MS, 0.83, minutes=1)
        messages += self._saw("ridge-01", now - DAY_MS - 2 * HOUR_MS, 0.98, minutes=52)
        messages += self._saw("old-oaks", now - 5 * HOUR_MS, 0.86, minutes=3)
        messages += self._shot(now - 47 * MINUTE_MS)
        faint, faint_ms = self._nodes["marsh-01"], now - 7 * HOUR_MS
        messages += [faint.alert("gunshot", faint_ms, confidence=0.58, possible=True), faint.end(faint_ms)]
        messages.append(self._nodes["ridge-02"].alert("chainsaw", now - 4 * MINUTE_MS, confidence=0.97))
        new = self._station.intake.take(messages, now)
        saws = [each for each in new if each.kind == "chainsaw" and now - each.last_ms > DAY_MS]
        with self._station.database.writing() as db:
            fleet.plan(db, [(_PLANNED[0], *_position(*_PLANNED[1]))])
            for saw in saws:
                verdicts.record(
                    db, saw.id, "real" if saw.confidence > 0.9 else "false", saw.last_ms + HOUR_MS
                )
        while locator.solve_pending(
            self._station.database, self._station.settings.neighbours_km, lambda *_: None
        ):
            pass

    def _earlier_status(self, node: SimulatedNode, time_ms: int, now: int) -> Incoming:
        """The sun charges each battery by day, and a low one has been falling all week."""
        days_ago, percent = (now - time_ms) / DAY_MS, node.facts["battery"]["percent"]
        percent += (7 * days_ago if percent < 50 else -6) + 6 * math.sin(2 * math.pi * days_ago)
        floor_db = node.facts["microphone"].get("noise_floor_db", -60) + self._random.gauss(0, 2)
        battery, microphone = (
            {"tier": "normal", "percent": percent},
            {"state": "ok", "noise_floor_db": floor_db},
        )
        return node.status(time_ms, state="listening", battery=battery, microphone=microphone, problems=())

    def _statuses(self, now: int) -> list[Incoming]:
        return [node.status(now) for name, node in self._nodes.items() if name != _SILENT]

    def _bird(self, label: str, time_ms: int) -> list[Incoming]:
        node, confidence = self._random.choice(self._hearing), round(self._random.uniform(0.8, 0.99), 3)
        start = node.alert(label, time_ms, confidence=confidence, common_name=_BIRDS[label][0])
        return [start, node.end(time_ms + self._random.randint(5_000, 90_000))]

    def _saw(self, name: str, time_ms: int, confidence: float, minutes: int) -> list[Incoming]:
        node = self._nodes[name]
        return [
            node.alert("chainsaw", time_ms, confidence=confidence),
            node.end(time_ms + minutes * MINUTE_MS),
        ]

    def _shot(self, last_heard_ms: int) -> list[Incoming]:
        """Each node in earshot hears it when the sound gets there, by a clock that is a few ms off."""
        fired_ms, messages = last_heard_ms - 1000 * _EARSHOT_KM / _SOUND_KM_S, []
        for node in self._hearing:
            km = math.dist(_GUN, _PLACES[node.name])
            if km < _EARSHOT_KM:
                heard_ms = round(fired_ms + 1000 * km / _SOUND_KM_S + self._random.gauss(0, 3))
                timing = {"count": 1, "rounds": 1, "onsets_ms": (0,), "clock_error_ms": 5}
                start = node.alert("gunshot", heard_ms, confidence=round(1.02 - 0.06 * km, 3), **timing)
                messages += [start, node.end(heard_ms)]
        return messages


def _position(east_km: float, north_km: float) -> tuple[float, float]:
    return round(52.73 + north_km / 111.28, 6), round(23.87 + east_km / 67.55, 6)
