"""A simulated week of 40 nodes through the station's real intake: notices a day, with and without promotion.

    python -m benchmarks.week SCORES.json

SCORES.json holds a model's measured confidences:

    {"background_hours": 12.5,
     "gunshot": {"threshold": 0.9, "possible_threshold": 0.6,
                 "background_peaks": [...], "threat_peaks": [...]},
     "chainsaw": {...}}

`background_peaks` has the peak of each incident on audio with no threat, down to the possible threshold at
least. `threat_peaks` has one for each real threat, found or not. Everything else is assumed, in the constants
below. Nodes are independent but for the storms, which real ones are not.
"""

import json
import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from edge.config.station import StationSettings
from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS
from edge.station.database import MemoryDatabase
from edge.station.forwarding.announcer import Announcer
from edge.station.intake import Intake
from edge.station.promotion import WAIT_MS
from edge.station.simulated import SimulatedNode

COLUMNS, ROWS = 8, 5
THREATS_A_DAY = {"gunshot": 6, "chainsaw": 3}
EARSHOT_KM = {"gunshot": 1.0, "chainsaw": 0.7}
"""Each node this near draws a peak from `threat_peaks`, the nearest the highest. The nearest always draws."""
SAW_MS = 20 * MINUTE_MS
LASTING_FALSE_SAWS = 0.05
"""The share that go on for five minutes, as a cicada does. The rest are over in seconds."""
STORM_EVERY_DAYS = 3
STORM_MS = HOUR_MS
RAIN_AN_HOUR = 12
"""Possible shots at each node, in a storm."""
THUNDER_AN_HOUR = 10
THUNDER_HEARD = 0.7
"""The share of nodes at which a clap is a possible shot."""

_START_MS = 1_800_000_000_000
_SOUND_KM_S = 0.34
_KM_A_DEGREE = 111.195


@dataclass(frozen=True)
class SimulatedHit:
    time_ms: int
    node: int
    kind: str
    peak: float
    duration_ms: int = 1000
    threat: int | None = None
    """Which real threat it is of."""


class SimulatedWeek:
    def __init__(self, scores: dict, days: int, spacing_km: float, seed: int) -> None:
        self.scores, self.days, self._random = scores, days, random.Random(seed)
        self.places = [
            (spacing_km * (n % COLUMNS), spacing_km * (n // COLUMNS)) for n in range(COLUMNS * ROWS)
        ]
        self.threats: list[str] = []
        # The station learns the usual rate in a first day, which is not counted.
        self.counted_ms, self.end_ms = _START_MS + DAY_MS, _START_MS + (days + 1) * DAY_MS
        self.hits = [*self._background(), *self._threats(), *self._storms()]

    def _moments(self, an_hour: float, from_ms: int, until_ms: int) -> Iterator[int]:
        while (
            an_hour and (from_ms := from_ms + round(self._random.expovariate(an_hour / HOUR_MS))) < until_ms
        ):
            yield from_ms

    def _anywhere(self) -> tuple[float, float]:
        east_km, north_km = self.places[-1]
        return self._random.uniform(0, east_km), self._random.uniform(0, north_km)

    def _background(self) -> Iterator[SimulatedHit]:
        for kind in THREATS_A_DAY:
            score = self.scores[kind]
            peaks = [peak for peak in score["background_peaks"] if peak >= score["possible_threshold"]]
            for node in range(len(self.places)):
                for time_ms in self._moments(
                    len(peaks) / self.scores["background_hours"], _START_MS, self.end_ms
                ):
                    lasts = kind == "chainsaw" and self._random.random() < LASTING_FALSE_SAWS
                    yield SimulatedHit(time_ms, node, kind, self._random.choice(peaks), lasts * 5 * MINUTE_MS)

    def _threats(self) -> Iterator[SimulatedHit]:
        for kind, a_day in THREATS_A_DAY.items():
            for _ in range(a_day * self.days):
                time_ms, source = self._random.randrange(self.counted_ms, self.end_ms), self._anywhere()
                by_distance = sorted(
                    (math.dist(source, place), node) for node, place in enumerate(self.places)
                )
                hearers = [each for each in by_distance if each[0] <= EARSHOT_KM[kind]] or by_distance[:1]
                peaks = sorted(
                    self._random.choices(self.scores[kind]["threat_peaks"], k=len(hearers)), reverse=True
                )
                for (km, node), peak in zip(hearers, peaks, strict=True):
                    heard_ms, duration_ms = (
                        time_ms + round(1000 * km / _SOUND_KM_S),
                        SAW_MS * (kind == "chainsaw"),
                    )
                    yield SimulatedHit(heard_ms, node, kind, peak, duration_ms, len(self.threats))
                self.threats.append(kind)

    def _storms(self) -> Iterator[SimulatedHit]:
        faint = self.scores["gunshot"]["possible_threshold"]
        for from_ms in range(self.counted_ms + DAY_MS // 2, self.end_ms, STORM_EVERY_DAYS * DAY_MS):
            for node in range(len(self.places)):
                for time_ms in self._moments(RAIN_AN_HOUR, from_ms, from_ms + STORM_MS):
                    yield SimulatedHit(time_ms, node, "gunshot", faint)
            for time_ms in self._moments(THUNDER_AN_HOUR, from_ms, from_ms + STORM_MS):
                source = self._anywhere()
                for node, place in enumerate(self.places):
                    if self._random.random() < THUNDER_HEARD:
                        delay_ms = round(1000 * math.dist(source, place) / _SOUND_KM_S)
                        yield SimulatedHit(time_ms + delay_ms, node, "gunshot", faint)


def play(week: SimulatedWeek, possible: str) -> dict[str, float]:
    """Possible threats are `dropped`, `promoted` by the station, or sent as `sure`."""
    settings = StationSettings.model_validate({"forward": {"webhook": "http://127.0.0.1/never-called"}})
    intake = Intake(database := MemoryDatabase(), settings, "forest", Announcer(settings))
    nodes = [
        SimulatedNode(str(number), latitude=north_km / _KM_A_DEGREE, longitude=east_km / _KM_A_DEGREE)
        for number, (east_km, north_km) in enumerate(week.places)
    ]
    intake.take([node.status(_START_MS) for node in nodes], _START_MS)
    arrivals: dict[int, list] = {week.end_ms + HOUR_MS: []}
    threat_of: dict[str, int | None] = {}
    for number, hit in enumerate(sorted(week.hits, key=lambda hit: hit.time_ms)):
        score = week.scores[hit.kind]
        faint = hit.peak < score["threshold"] and possible != "sure"
        if hit.peak < score["possible_threshold"] or (faint and possible == "dropped"):
            continue
        threat_of[str(number)] = hit.threat
        fields = {"incident": str(number), "confidence": hit.peak, "possible": faint or None, "seq": None}
        for after_ms in [0, 3 * MINUTE_MS][: 1 + (hit.duration_ms > 3 * MINUTE_MS)]:
            phase = {"phase": "update" if after_ms else "start", "count": 1 + after_ms // 4000}
            arrived_ms = hit.time_ms + after_ms + 2000
            message = nodes[hit.node].alert(hit.kind, hit.time_ms + after_ms, **fields, **phase)
            arrivals.setdefault(arrived_ms, []).append(message)
            if faint:
                for waits in (1, 2):
                    arrivals.setdefault(arrived_ms + waits * WAIT_MS, [])
        if hit.kind == "chainsaw":  # A possible saw counts towards rain until its end comes.
            last_ms = hit.time_ms + hit.duration_ms
            end = nodes[hit.node].end(last_ms, count=1 + hit.duration_ms // 4000, seq=None)
            arrivals.setdefault(last_ms + 5 * MINUTE_MS, []).append(end)
    for now_ms in sorted(arrivals):
        intake.take(arrivals[now_ms], now_ms)
    return _tally(week, database, threat_of)


def _tally(
    week: SimulatedWeek, database: MemoryDatabase, threat_of: dict[str, int | None]
) -> dict[str, float]:
    with database.reading() as db:
        rows = db.execute(
            "SELECT incidents.id, event, name, notices FROM incidents JOIN events ON events.id = event"
        ).fetchall()
        queued = db.execute("SELECT notice FROM deliveries WHERE queued_ms >= ?", (week.counted_ms,))
        notices = [json.loads(body) for (body,) in queued]
    event_of = {row["id"]: row["event"] for row in rows}
    real = [row for row in rows if threat_of[row["name"]] is not None]
    real_events = {row["event"] for row in real}
    told = Counter(
        week.threats[threat] for threat in {threat_of[row["name"]] for row in real if row["notices"]}
    )
    false = sum(event_of[notice["event"]] not in real_events for notice in notices)
    return {
        "notices": len(notices) / week.days,
        "false": false / week.days,
        **{k: told[k] for k in THREATS_A_DAY},
    }


@click.command()
@click.argument("scores", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--days", default=7, show_default=True)
@click.option("--spacing-km", default=1.0, show_default=True, help="Between the nodes of an 8 by 5 grid.")
@click.option("--seed", default=0, show_default=True)
def main(scores: Path, days: int, spacing_km: float, seed: int) -> None:
    week = SimulatedWeek(json.loads(scores.read_text()), days, spacing_km, seed)
    threats = Counter(week.threats)
    print(f"A simulation: {len(week.places)} nodes {spacing_km:g} km apart, {days} days, seed {seed}.\n")
    print("| Phones ring for | Notices a day | Of them false | Shots told | Saws told |")
    print("| --- | --- | --- | --- | --- |")
    rows = {
        "Sure threats only": "dropped",
        "Sure and promoted ones": "promoted",
        "Every possible one too": "sure",
    }
    for name, possible in rows.items():
        result = play(week, possible)
        told = " | ".join(f"{result[kind]} of {threats[kind]}" for kind in THREATS_A_DAY)
        print(f"| {name} | {result['notices']:.1f} | {result['false']:.1f} | {told} |", flush=True)


if __name__ == "__main__":
    main()
