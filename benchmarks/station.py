"""The station with 1,000 simulated nodes and a million stored alerts, behind a real Mosquitto.

    python -m benchmarks.station FOLDER

The database is built in FOLDER on the first run, and kept. Needs the `dev` extra, Mosquitto and Chromium.
"""

import random
import shutil
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import click
import httpx
import psutil
from playwright.sync_api import sync_playwright

from edge.station import species
from edge.station.clock import DAY_MS, now_ms
from edge.station.database import FILE_NAME, Database
from edge.station.simulated import SimulatedNode
from tests.broker import Broker, wait_for
from tests.station.harness import Radio, StationProcess, deployed_settings

NODES = 1000
INCIDENTS = 500_000  # each has a start and an end
DAYS = 90
RATE = 1000
BACKLOG = 20_000

VIEWS = {
    "the page itself": "/",
    "first screen": "/api/overview",
    "an incident": "/api/event?id=250000",
    "a node": "/api/node?id=node-500",
    "species, 14 days": "/api/species?days=14&tz=Europe/Warsaw",
    "species, 90 days": "/api/species?days=90&tz=Europe/Warsaw",
    "100 alerts": "/api/alerts",
    "10,000 alerts": "/api/alerts?limit=10000",
}

NOTE_WHEN_DRAWN = """
new MutationObserver(() => document.querySelector(".pin") && (window.drawn ??= performance.now()))
    .observe(document, {childList: true, subtree: true})
"""

# One incident in twenty is a threat, and none has a verdict; the rest are of 48 species.
FILL = """
WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < {incidents}),
heard AS (
    SELECT n, {now} - ({incidents} - n) * {step} - 60000 AS began,
        CASE n % 40 WHEN 0 THEN 'chainsaw' WHEN 20 THEN 'gunshot' ELSE 'species' END AS kind FROM numbers
)
INSERT INTO incidents
SELECT n, n, 'node-' || (abs(random()) % {nodes}), lower(hex(randomblob(8))), kind,
    iif(kind = 'species', 'Avis ' || (abs(random()) % 48), kind), 0, began, began + 30000, 1, 1, 0.9, 1, NULL
FROM heard;

INSERT INTO events (id, kind, label, test, last_ms, announced)
SELECT id, kind, label, test, last_ms, 1 FROM incidents;

INSERT INTO shots SELECT began_ms, id, node FROM incidents WHERE kind = 'gunshot';

WITH phases(phase) AS (VALUES ('start'), ('end')),
sent AS MATERIALIZED (
    SELECT lower(hex(randomblob(8))) AS alert, * FROM incidents CROSS JOIN phases
)
INSERT INTO alerts (id, node, body)
SELECT alert, node, json_object(
    'v', 1, 'id', alert, 'node', node, 'kind', kind, 'label', label, 'incident', name, 'phase', phase,
    'time', strftime('%Y-%m-%dT%H:%M:%fZ', iif(phase = 'end', last_ms, began_ms) / 1000.0, 'unixepoch'),
    'clock', 'synced', 'confidence', confidence, 'stream', '0a1b2c3d', 'seq', id, 'count', 1
) FROM sent;
"""


def build(folder):
    with closing(Database(folder)) as database, database.writing() as db:
        db.execute("PRAGMA cache_size = -500000")
        fill = FILL.format(incidents=INCIDENTS, nodes=NODES, now=now_ms(), step=DAYS * DAY_MS // INCIDENTS)
        for statement in fill.split(";"):
            db.execute(statement)
        quarters = db.execute(
            """
            SELECT label, min(began_ms), count(*) FROM incidents WHERE kind = 'species'
            GROUP BY label, began_ms / 900000
            """
        )
        for label, began_ms, count in quarters.fetchall():
            species.tally(db, label, began_ms, count)


def traffic(nodes, alerts):
    """The same mix as the stored alerts, each timed as if sent at `RATE`."""
    rng, first_ms, messages = random.Random(0), now_ms() - alerts * 1000 // RATE, []
    for number in range(0, alerts, 2):
        node, time_ms = rng.choice(nodes), first_ms + number * 1000 // RATE
        label = rng.choice(["chainsaw", "gunshot"]) if rng.random() < 0.05 else f"Avis {rng.randrange(48)}"
        messages += [node.alert(label, time_ms), node.end(time_ms)]
    return messages


def cpu_s(station):
    return sum(psutil.Process(station.process.pid).cpu_times()[:2])


def stored(station):
    return station.get("records")["alerts"]


def browse(url, stop, times_ms):
    """Asks for every view in turn, far more often than a ranger's page does."""
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while not stop.is_set():
            for name, path in VIEWS.items():
                times_ms[name].append(1000 * http.get(path).raise_for_status().elapsed.total_seconds())
                stop.wait(0.1)


def steady(station, radio, nodes, seconds):
    messages, times_ms, stop = traffic(nodes, RATE * seconds), defaultdict(list), threading.Event()
    goal, cpu_before = stored(station) + len(messages), cpu_s(station)
    browser = threading.Thread(target=browse, args=(station.url, stop, times_ms))
    browser.start()
    start = time.monotonic()
    for sent in range(0, len(messages), 50):
        time.sleep(max(0, start + sent / RATE - time.monotonic()))
        for message in messages[sent : sent + 50]:
            radio.publish(*message)
    sent_s = time.monotonic() - start
    wait_for(lambda: stored(station) >= goal, seconds=600)
    lag_s = time.monotonic() - start - sent_s
    stop.set()
    browser.join()
    print(
        f"Steady: {len(messages):,} alerts sent in {sent_s:.1f} s, the last stored {lag_s:.2f} s later;"
        f" {cpu_s(station) - cpu_before:.1f} s of the station's CPU, with the page's"
    )
    for name, times in times_ms.items():
        median, slowest = statistics.median(times), max(times)
        print(f"  {name:18} median {median:4.0f} ms, slowest {slowest:4.0f} ms of {len(times)}")


def backlog(station, radio, nodes):
    goal = stored(station) + BACKLOG
    station.kill()
    radio.send(*traffic(nodes, BACKLOG))
    station.start()
    alerts, start, cpu_before = goal - stored(station), time.monotonic(), cpu_s(station)
    while stored(station) < goal:
        time.sleep(0.2)
    wall_s, used_s = time.monotonic() - start, cpu_s(station) - cpu_before
    print(f"Backlog: {alerts:,} in {wall_s:.1f} s ({alerts / wall_s:,.0f} a second), {used_s:.1f} s of CPU")


def first_paint(station):
    times_ms = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(5):
            with browser.new_page(viewport={"width": 1280, "height": 860}) as page:
                page.add_init_script(NOTE_WHEN_DRAWN)
                page.goto(station.url)
                times_ms.append(wait_for(lambda: page.evaluate("() => window.drawn")))
    print(f"Chromium, nothing cached: list and plan after {statistics.median(times_ms):.0f} ms (median)")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seconds", default=10, show_default=True, help="Of steady traffic.")
def main(folder, seconds):
    file = folder / "station" / FILE_NAME
    if not file.exists():
        build(file.parent)
    # A grid of 40 by 25, about a kilometre apart.
    nodes = [
        SimulatedNode(f"node-{number}", latitude=52 + number // 40 / 111, longitude=23 + number % 40 / 68)
        for number in range(NODES)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        broker = Broker(Path(scratch))
        station = StationProcess(folder, broker.start(deployed_settings(broker)))
        try:
            station.start()
            print(f"{stored(station):,} alerts stored, in {file.stat().st_size / 1e6:.0f} MB")
            with Radio(broker) as radio:
                radio.send(*(node.status(now_ms()) for node in nodes))
                steady(station, radio, nodes, seconds)
                print(f"Resident: {psutil.Process(station.process.pid).memory_info().rss / 1e6:.0f} MB")
                backlog(station, radio, nodes)
            first_paint(station)
        finally:
            station.kill()
            broker.stop(kill=True)


if __name__ == "__main__":
    main()
