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
from edge.station.clock import DAY_MS, from_ms, now_ms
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
    "threats to check": "/api/events?list=unchecked",
    "a page far back": "/api/events?list=all&before={far_back_ms}_0",
    "false shots, by date": "/api/events?list=false&kind=gunshot&to={far_back:%Y-%m-%d}",
    "a node's threats": "/api/events?list=threats&node=node-500",
    "the busiest's threats": "/api/events?list=threats&node=node-0",
    "all of the busiest": "/api/events?list=all&node=node-0",
    "selecting 5,000": "/api/selection?list=unchecked",
    "a threat": "/api/event?id=250020",
    "one of the busiest's": "/api/event?id=250200&node=node-0",
    "a node": "/api/node?id=node-500",
    "notices a day": "/api/notice-rates",
    "species, 14 days": "/api/species?days=14&tz=Europe/Warsaw",
    "species, 90 days": "/api/species?days=90&tz=Europe/Warsaw",
    "100 alerts": "/api/alerts",
    "10,000 alerts": "/api/alerts?limit=10000",
}

NOTE_WHEN_DRAWN = """
window.whenDrawn = Object.fromEntries([".row", ".pin"].map((part) => [part, new Promise((resolve) =>
    new MutationObserver(() => document.querySelector(part) && resolve(performance.now()))
        .observe(document, {childList: true, subtree: true}))]))
"""

# One incident in twenty is a threat, and the rest are of 48 species. One in eleven is node-0's. Of the
# threats a seventh are possible ones, and a third are marked false. Every shot is located.
FILL = """
WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < {incidents}),
heard AS MATERIALIZED (
    SELECT n, {now} - ({incidents} - n) * {step} - 60000 AS began,
        iif(n % 11 = 5, 0, abs(random()) % {nodes}) AS node,
        CASE n % 40 WHEN 0 THEN 'chainsaw' WHEN 20 THEN 'gunshot' ELSE 'species' END AS kind FROM numbers
)
INSERT INTO incidents (
    id, event, node, name, kind, label, test, began_ms, last_ms, synced, ended, confidence, count, possible,
    latitude, longitude
)
SELECT n, n, 'node-' || node, lower(hex(randomblob(8))), kind,
    iif(kind = 'species', 'Avis ' || (abs(random()) % 48), kind), 0, began, began + 30000, 1, 1, 0.9, 1,
    n % 140 = 0, 52 + node / 40 / 111.0, 23 + node % 40 / 68.0
FROM heard;

INSERT INTO events (id, kind, label, test, last_ms, announced, verdict, arrival, arrived_ms, possible)
SELECT id, kind, label, test, last_ms, 1, iif(id % 60 = 40, 'false', NULL), 2 * id - 1, last_ms, possible
FROM incidents;

INSERT INTO incident_clips (incident, alert, time_ms, confidence)
SELECT id, name, began_ms, confidence FROM incidents;

INSERT INTO shots SELECT began_ms, id, node FROM incidents WHERE kind = 'gunshot';

INSERT INTO onsets (time_us, incident, error_ms, solved, location)
SELECT 1000 * time_ms, incident, 1, 1, incident FROM shots;

INSERT INTO locations (id, body)
SELECT id, json_object(
    'shape', 'point', 'latitude', latitude + 0.003, 'longitude', longitude, 'radius_m', 20,
    'time_ms', began_ms, 'hearers', 4, 'rounds', 1, 'candidates', json_array(), 'line', json_array()
) FROM incidents WHERE kind = 'gunshot';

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


def views():
    far_back_ms = now_ms() - DAYS * DAY_MS // 2
    return {
        name: path.format(far_back_ms=far_back_ms, far_back=from_ms(far_back_ms))
        for name, path in VIEWS.items()
    }


def at_rest(station, repeats=10):
    print("At rest:")
    for name, path in views().items():
        cpu_before = cpu_s(station)
        times = [
            1000 * station.http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(repeats)
        ]
        cpu_ms = 1000 * (cpu_s(station) - cpu_before) / repeats
        print(f"  {name:22} median {statistics.median(times):4.0f} ms, the station's CPU {cpu_ms:4.0f} ms")


def browse(url, stop, times_ms):
    """Asks for every view in turn, far more often than a ranger's page does."""
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while not stop.is_set():
            for name, path in views().items():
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
        print(f"  {name:22} median {median:4.0f} ms, slowest {slowest:4.0f} ms of {len(times)}")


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
    print("Chromium, at a phone's size (medians of 5):")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view, part in [("incidents", ".row"), ("map", ".pin")]:
            runs = [painted(browser, station.url, view, part) for _ in range(5)]
            cold, cold_cpu, tapped, tapped_cpu = map(statistics.median, zip(*runs, strict=True))
            print(
                f"  {view:10} nothing cached {cold:4.0f} ms (main thread's CPU {cold_cpu:.0f} ms),"
                f" first tap on its tab {tapped:4.0f} ms ({tapped_cpu:.0f} ms)"
            )


def painted(browser, url, view, part):
    with browser.new_page(viewport={"width": 360, "height": 740}) as page:
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_ms():
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return next(1000 * metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        def drawn_ms():
            return page.evaluate("part => whenDrawn[part]", part)

        page.add_init_script(NOTE_WHEN_DRAWN)
        page.goto(f"{url}/#/{view}")
        cold = drawn_ms(), busy_ms()
        page.goto(f"{url}/#/records")
        page.reload()
        page.wait_for_selector("#station .facts")
        busy_before = busy_ms()
        tapped_ms = page.evaluate("view => (location.hash = `#/${view}`, performance.now())", view)
        return *cold, drawn_ms() - tapped_ms, busy_ms() - busy_before


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--seconds", default=10, show_default=True, help="Of steady traffic; with 0, only the page is timed."
)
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
                wait_for(lambda: len(station.conditions()) == NODES)
                at_rest(station)
                first_paint(station)
                if seconds:
                    steady(station, radio, nodes, seconds)
                    print(f"Resident: {psutil.Process(station.process.pid).memory_info().rss / 1e6:.0f} MB")
                    backlog(station, radio, nodes)
        finally:
            station.kill()
            broker.stop(kill=True)


if __name__ == "__main__":
    main()
