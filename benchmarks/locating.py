"""Locating real shots: nodes replay ShotSpotter's live-fire tests through Mosquitto to a station.

    python -m benchmarks.locating DATA/live-fire

The data is urban. Each sensor is one `forest-edge run --input` over dated WAV files. Each trial is moved to
an hour of its own, so that it has its own rows in `incidents.csv`. The table's later rows solve again the
onsets that reached the station: those of some hearers only, or with errors added to the clocks.
"""

import csv
import io
import itertools
import math
import sqlite3
import statistics
import struct
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import click
import numpy as np
import soundfile

from edge.station.database import FILE_NAME
from edge.station.location.plane import Plane, apart_m
from edge.station.location.solver import Hearer, locate
from tests.broker import Broker, wait_for
from tests.process import cli, write_config
from tests.station.harness import StationProcess, deployed_settings

FIRST_HOUR_S = datetime(2018, 12, 19, tzinfo=UTC).timestamp()
CLOCK_ERROR_MS = 1
COLD_SOUND_M_S = 331
NEAR_M = 25
DRAWS = 6
PAIRS = 100


@dataclass
class Trial:
    site: str
    rounds: int
    rows: list = field(default_factory=list)
    gun: tuple = ()
    hearers: list = field(default_factory=list)
    counts: list = field(default_factory=list)
    point: tuple | None = None
    """The position and radius in `incidents.csv`."""


def read_trials(folder, split):
    trials = {}
    with (folder / "manifest.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["split"] == split:
                trials.setdefault(int(row["trial"]), Trial(row["group"], int(row["rounds"]))).rows.append(row)
    return trials


def survey(trials):
    """Gives each trial its gun's position, and returns each sensor's.

    The manifest places sensors from the gun, which moved a few metres between trials.
    """
    positions = {}
    for index, site in enumerate(sorted({trial.site for trial in trials.values()})):
        plane, here = (
            Plane((40.4 + 0.2 * index, -80.0)),
            [each for each in trials.values() if each.site == site],
        )
        sensors = sorted({row["sensor"] for trial in here for row in trial.rows})
        rows = [(number, row) for number, trial in enumerate(here) for row in trial.rows]
        design = np.zeros((len(rows), len(sensors) + len(here)))
        for equation, (number, row) in zip(design, rows, strict=True):
            equation[[sensors.index(row["sensor"]), len(sensors) + number]] = 1, -1
        offsets_m = [(float(row["east_m"]), float(row["north_m"])) for _, row in rows]
        places = [plane.position(*place) for place in np.linalg.lstsq(design, offsets_m)[0].tolist()]
        positions |= {(site, sensor): place for sensor, place in zip(sensors, places, strict=False)}
        for trial, place in zip(here, places[len(sensors) :], strict=True):
            trial.gun = place
    return positions


def write_dated(path, samples, rate_hz, start_s):
    """A WAV file with a GUANO chunk."""
    soundfile.write(path, samples, rate_hz, "PCM_16")
    text = f"GUANO|Version: 1.0\nTimestamp: {datetime.fromtimestamp(start_s, UTC).isoformat()}\n".encode()
    text += b" " * (len(text) % 2)
    body = path.read_bytes()[8:] + b"guan" + struct.pack("<I", len(text)) + text
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


def replay(data, trials, work, sections):
    positions = survey(trials)
    for number, trial in trials.items():
        starts_s = [datetime.fromisoformat(row["start"]).timestamp() for row in trial.rows]
        for row, start_s in zip(trial.rows, starts_s, strict=True):
            (folder := work / f"{trial.site}-{row['sensor']}" / "audio").mkdir(parents=True, exist_ok=True)
            moved_s = FIRST_HOUR_S + 3600 * number + start_s - math.floor(min(starts_s))
            write_dated(folder / f"{number:03}.wav", *soundfile.read(data / row["path"]), moved_s)
    broker = Broker(work / "broker")
    station = StationProcess(work, broker)
    try:
        broker.start(deployed_settings(broker))
        station.start()
        wait_for(lambda: "station" in (work / "broker/log").read_text(), what="the station's link")
        alerts = 0
        for (site, sensor), (latitude, longitude) in positions.items():
            folder = work / f"{site}-{sensor}"
            node = {"id": folder.name, "latitude": latitude, "longitude": longitude}
            config = write_config(
                folder, node=node | {"clock_error_ms": CLOCK_ERROR_MS}, mqtt=broker.mqtt, **sections
            )
            ran = cli("run", "-c", config, "--fast", "--input", folder / "audio")
            assert ran.returncode == 0, ran.stderr
            with closing(sqlite3.connect(folder / "state/outbox.db")) as outbox:
                alerts += outbox.execute("SELECT count(*) FROM alerts").fetchone()[0]
        with closing(sqlite3.connect(work / "station" / FILE_NAME)) as db:
            progress = "SELECT (SELECT count(*) FROM alerts), (SELECT count(*) FROM onsets WHERE NOT solved)"
            wait_for(lambda: db.execute(progress).fetchone() == (alerts, 0), 300, "the station")
            note_hearers(db, trials)
        note_points(station.http.get("/api/incidents.csv").content.decode("utf-8-sig"), trials)
    finally:
        station.kill()
        broker.stop()


def trial_at(trials, time_s):
    return trials[round((time_s - FIRST_HOUR_S) / 3600)]


def note_hearers(db, trials):
    onsets = defaultdict(set)
    query = "SELECT time_us / 1e6, latitude, longitude FROM onsets JOIN incidents ON id = incident"
    for time_s, *position in db.execute(query):
        onsets[round(time_s / 3600) * 3600, tuple(position)].add(time_s)
    for (hour_s, position), times_s in sorted(onsets.items()):
        trial_at(trials, hour_s).hearers.append(Hearer(position, CLOCK_ERROR_MS, tuple(sorted(times_s))))


def note_points(text, trials):
    for row in csv.DictReader(io.StringIO(text)):
        trial = trial_at(trials, datetime.fromisoformat(row["time"]).timestamp())
        if row["kind"] == "gunshot":
            trial.counts.append(int(row["count"]))
        if row["source_error_m"]:
            point = (
                (float(row["source_latitude"]), float(row["source_longitude"])),
                float(row["source_error_m"]),
            )
            # Of two points, the worse one counts.
            trial.point = max(point, trial.point or point, key=lambda each: apart_m(each[0], trial.gun))


def solved(hearers, gun):
    """The error and radius of the worst point, if there is one."""
    locations = [each.location for each in locate(hearers)] if hearers else []
    return max(((apart_m(at.centre, gun), at.radius_m) for at in locations if at.is_position), default=None)


def print_row(name, outcomes):
    points = [outcome for outcome in outcomes if outcome]
    if not points:
        print(f"| {name} | {len(outcomes)} | 0 | | | | |")
        return
    near = sum(error_m <= NEAR_M for error_m, _ in points)
    inside = sum(error_m <= radius_m for error_m, radius_m in points)
    error_m, radius_m = map(statistics.median, zip(*points, strict=True))
    print(
        f"| {name} | {len(outcomes)} | {len(points)} | {near} ({near / len(outcomes):.0%}) | {error_m:.1f} m"
        f" | {radius_m:.0f} m | {inside} ({inside / len(points):.0%}) |"
    )


def later(hearer, by_s):
    return replace(hearer, onsets_s=tuple(onset_s + by_s for onset_s in hearer.onsets_s))


def two_guns(trials, rng):
    """Two sites' trials, fired at one moment 300 to 1,500 m apart, each heard by its own sensors."""
    heard = [trial for trial in trials if trial.hearers]
    pairs = [pair for pair in itertools.combinations(heard, 2) if pair[0].site != pair[1].site]
    outcomes, plane = Counter(), Plane((40.0, -80.0))
    for index in rng.permutation(len(pairs))[:PAIRS]:
        angle = rng.uniform(0, 2 * np.pi)
        guns_m = np.outer([0, rng.uniform(300, 1500)], [np.cos(angle), np.sin(angle)])
        hearers = []
        for trial, gun_m in zip(pairs[index], guns_m, strict=True):
            fired_s = np.median(
                [
                    each.onsets_s[0] - apart_m(each.position, trial.gun) / COLD_SOUND_M_S
                    for each in trial.hearers
                ]
            )
            for hearer in trial.hearers:
                position = plane.position(*(gun_m + Plane(trial.gun).metres(hearer.position)))
                hearers.append(replace(later(hearer, FIRST_HOUR_S - fired_s), position=position))
        points = [gun.location for gun in locate(hearers) if gun.location.shape == "point"]
        wrong = any(
            min(math.dist(plane.metres(point.centre), gun_m) for gun_m in guns_m)
            > max(2 * point.radius_m, 50)
            for point in points
        )
        outcomes["a point at neither gun" if wrong else f"{len(points)} of them placed"] += 1
    return outcomes


def report(trials):
    rng = np.random.default_rng(0)
    print(f"| | Tries | Points | Within {NEAR_M} m | Median error | Median radius | Inside it |")
    print("| --- " * 7 + "|")
    print_row(
        "End to end", [each.point and (apart_m(each.point[0], each.gun), each.point[1]) for each in trials]
    )
    for size in (3, 4, 5):
        outcomes = []
        for trial in trials:
            subsets = list(itertools.combinations(trial.hearers, size))
            outcomes += [solved(subsets[at], trial.gun) for at in rng.permutation(len(subsets))[:DRAWS]]
        print_row(f"{size} hearers", outcomes)
    for error_ms in (20, 100):
        outcomes = [
            solved(
                [
                    later(replace(each, clock_error_ms=error_ms), rng.normal(0, error_ms / 1000))
                    for each in trial.hearers
                ],
                trial.gun,
            )
            for trial in trials * DRAWS
        ]
        print_row(f"Clocks {error_ms} ms off", outcomes)
    timed, recorded = (sum(len(getattr(trial, name)) for trial in trials) for name in ("hearers", "rows"))
    print(f"\n{timed} of {recorded} recordings gave an onset.")
    print("Trials by hearers:", dict(sorted(Counter(len(trial.hearers) for trial in trials).items())))
    right = [count == trial.rounds for trial in trials for count in trial.counts]
    print(f"{sum(right)} of {len(right)} incidents counted the rounds that were fired.")
    print("Two guns at once:", dict(sorted(two_guns(trials, rng).items())))


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--split", type=click.Choice(["train", "test"]), default="test")
@click.option("--bundle", type=click.Path(exists=True, resolve_path=True), help="Another sounds bundle.")
@click.option("--possible-threshold", type=float, help="In place of the bundle's.")
def main(data, split, bundle, possible_threshold):
    detect = {"gunshot": {"possible_threshold": possible_threshold}, "species": {"enabled": False}}
    trials = read_trials(data, split)
    with tempfile.TemporaryDirectory() as work:
        replay(data, trials, Path(work), {"detect": detect, "sounds": {"bundle": bundle}})
    report(list(trials.values()))


if __name__ == "__main__":
    main()
