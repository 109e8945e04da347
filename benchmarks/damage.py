"""Rounds of damaged files, full and read-only disks, power cuts and moved clocks, on a node and its station.

In each round the node boots, hears a shot and may send; then the station boots, receives and forwards. Both
have a real file system of their own, and a real broker lies between them. They run in this process, but for
a few boots of the node, which are whole processes so that their kernel cache can be damaged too.
"""

import argparse
import contextlib
import functools
import logging
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import soundfile

from benchmarks.daemon import scratch_broker
from edge.analysis import models
from edge.audio.player import Player
from edge.audio.samples import RATE_HZ
from edge.config.file import load_node_config
from edge.config.station import StationSettings
from edge.models.bundle import shipped
from edge.mqtt.broker import MqttSettings
from edge.mqtt.messages.alert import Alert
from edge.node import demo
from edge.node.last_good import LastGood
from edge.node.node import Node
from edge.node.requests import answer_next
from edge.node.startup import started
from edge.node.status import status_of
from edge.station import link as station_link
from edge.station.context import Station
from edge.station.database import FILE_NAME, Database, sole_use
from edge.station.forwarding.announcer import Announcer
from edge.station.repair import repair
from tests.broker import Inbox, wait_for
from tests.card import PRIVATE_MOUNTS, Card
from tests.process import NodeProcess
from tests.samples import entries
from tests.station.harness import Endpoint

ROUNDS_A_SITE = 100
HOUR_S, DAY_S = 3600, 86_400
FAILURES = (
    "boots failed",
    "shots missed",
    "lost on the node",
    "lost at the station",
    "threats not forwarded",
)
RECORD_HEADER_BYTES = 18


def damage(file, rng):
    content = bytearray(file.read_bytes())
    at = rng.randrange(len(content) or 1)
    page = at // 4096 * 4096
    match rng.choice(["bit", "bit", "header bit", "zeros", "junk", "cut", "last page", "empty"]):
        case "bit" if content:
            content[at] ^= 1 << rng.randrange(8)
        case "header bit" if content:
            content[at % 100] ^= 1 << rng.randrange(8)
        case "zeros":
            content[page : page + 4096] = bytes(len(content[page : page + 4096]))
        case "junk":
            content[page : page + 4096] = rng.randbytes(len(content[page : page + 4096]))
        case "cut":
            del content[at:]
        case "last page":
            del content[-4096:]
        case _:
            content.clear()
    file.write_bytes(content)


def rows_in(database):
    """Where each copy of each alert lies in the file and its log, and its bytes."""
    rows = {}
    for file in (database, Path(f"{database}-wal")):
        content = file.read_bytes() if file.exists() else b""
        for row in re.finditer(rb'\{"v":1,"id":"(\w+)"[^{}\0]*\}', content):
            start = row.start() - RECORD_HEADER_BYTES
            rows.setdefault(row[1].decode(), set()).add((file, start, content[start : row.end()]))
    return rows


def damage_database(database, rng):
    """Returns the ids of which no copy is left whole."""
    before = rows_in(database)
    if files := [file for file in (database, Path(f"{database}-wal")) if file.exists()]:
        damage(rng.choice(files), rng)
    after = rows_in(database)
    return {id_ for id_, copies in before.items() if not copies & after.get(id_, set())}


def cut_power(database, close):
    """Leaves the file and its log as they were before they were closed."""
    files = [file for file in (database, Path(f"{database}-wal")) if file.exists()]
    left = dict(zip(files, map(Path.read_bytes, files), strict=True))
    close()
    return left


@contextlib.contextmanager
def clock_at(offset_s):
    seconds, nanoseconds = time.time, time.time_ns
    with (
        mock.patch("time.time", lambda: seconds() + offset_s),
        mock.patch("time.time_ns", lambda: nanoseconds() + round(offset_s * 1e9)),
    ):
        yield


def built_once(listener):
    """A bundle's files are still checked at each boot."""
    built = {}

    def build(bundle, *more):
        key = bundle.path, bundle.version
        if key not in built:
            built[key] = listener(bundle, *more)
        return built[key]

    return build


class Site:
    """A node and a station from their installation on."""

    def __init__(self, cards, shot, broker, rng, counts):
        self.node_card, self.station_card = cards
        self.shot, self.broker, self.rng, self.counts = shot, broker, rng, counts
        self.etc, self.state = self.node_card.folder / "etc", self.node_card.folder / "state"
        self.inbox, self.webhook = Inbox(broker.port, "forest/+/alert/+"), Endpoint()
        self.stored, self.destroyed_on_node, self.destroyed_at_station = set(), set(), set()
        self.incidents_by_notice = {}
        self.elapsed_s, self.node_error_s, self.station_error_s = 0, 0, 0
        shutil.rmtree(self.state, ignore_errors=True)
        self.station_card.wipe()
        self.visit()

    def visit(self):
        """Someone puts the settings and the bundles right."""
        shutil.rmtree(self.etc, ignore_errors=True)
        for kind in ("sounds", "species"):
            shutil.copytree(shipped(kind), self.etc / kind, ignore=shutil.ignore_patterns("*.md"))
        (self.etc / "password").write_text("hunter2\n")
        (self.etc / "node.yaml").write_text(
            "node: {id: ridge, trust_clock: true}\nsounds: {bundle: sounds}\nspecies: {bundle: species}\n"
            f"mqtt: {{host: 127.0.0.1, port: {self.broker.port}, tls: false,"
            " username: ridge, password_file: password}\n"
        )

    def round(self, faulty=True, process=False):
        def chance(share, name):
            happens = faulty and self.rng.random() < share
            self.counts[name] += happens
            return happens

        rng, outbox, database = self.rng, self.state / "outbox.db", self.station_card.folder / FILE_NAME
        self.elapsed_s += rng.uniform(2, 6) * HOUR_S
        errors_s = [
            0,
            0,
            HOUR_S,
            -HOUR_S,
            3 * DAY_S,
            -3 * DAY_S,
            400 * DAY_S,
            1e4 - time.time() - self.elapsed_s,
        ]
        if chance(0.15, "node: clock moved"):
            self.node_error_s = rng.choice(errors_s)
        if chance(0.15, "station: clock moved"):
            self.station_error_s = rng.choice(errors_s)
        if process or not faulty or rng.random() < 0.2:
            self.visit()
        if chance(0.4, "node: outbox damaged"):
            self.destroyed_on_node |= damage_database(outbox, rng) - self.at_broker.keys()
        if not process and chance(0.3, "node: settings, login or bundle damaged"):
            folder = rng.choice([self.etc, self.etc, *self.etc.glob("*/"), *self.state.glob("last-good-*")])
            damage(rng.choice(sorted(file for file in folder.iterdir() if file.is_file())), rng)
        if chance(0.3, "station: database damaged"):
            self.destroyed_at_station |= damage_database(database, rng)

        full, online = chance(0.15, "node: card full"), not chance(0.4, "node: offline")
        read_only = not full and chance(0.1, "node: card read-only")
        fault = (
            self.node_card.full if full else self.node_card.read_only if read_only else contextlib.nullcontext
        )
        if process:
            self.boot(self.node_process, fault, 0)
        else:
            boot = functools.partial(self.node, online, chance(0.5, "node: power cut"))
            self.boot(boot, fault, self.elapsed_s + self.node_error_s)
        fault = self.station_card.full if chance(0.15, "station: disk full") else contextlib.nullcontext
        boot = functools.partial(self.station, chance(0.5, "station: power cut"))
        self.boot(boot, fault, self.elapsed_s + self.station_error_s)

    def boot(self, program, fault, clock_s):
        try:
            with fault(), clock_at(clock_s):
                left = program()
        except Exception:
            logging.getLogger(__name__).critical("a boot failed", exc_info=True)
            self.counts["boots failed"] += 1
        else:
            for file, content in left.items():
                file.write_bytes(content)

    def node(self, online, power_cut):
        path, raised = self.etc / "node.yaml", []
        with started(functools.partial(load_node_config, path), LastGood(path)) as (setup, updater):
            node = Node(setup, updater, Player([self.shot], paced=False), raised.append)
            try:
                while chunk := node.source.read():
                    node.pipeline.take(chunk)
                node.end_incidents()
                self.note(raised)
                self.note(node.outbox.add(entries(*["species"] * self.rng.randrange(8))), shot=False)
                # A flipped bit can leave valid settings that name another address.
                if (
                    online
                    and setup.config.mqtt
                    and setup.config.mqtt.address == ("127.0.0.1", self.broker.port)
                ):
                    self.send(node)
                node.disconnect()
                return cut_power(self.state / "outbox.db", node.outbox.close) if power_cut else {}
            finally:
                node.close()

    def send(self, node):
        node.connect(functools.partial(status_of, node))
        link = node.link

        def is_done():
            while link.requests:
                answer_next(node, link)
            return link.problems or (link.acknowledged and not node.outbox.tally().backlog)

        wait_for(is_done, what="an empty outbox")

    def node_process(self):
        kernels = self.node_card.folder / "kernels"
        env = {"NUMBA_CACHE_DIR": str(kernels)}
        config = self.shot.with_name("node.yaml")
        config.unlink(missing_ok=True)
        config.symlink_to(self.etc / "node.yaml")
        for name in ("password", "sounds", "species"):
            config.with_name(name).unlink(missing_ok=True)
            config.with_name(name).symlink_to(self.etc / name)
        node = NodeProcess(config, "--input", self.shot, "--fast", env=env)
        assert node.process.wait(900) == 0, node.log
        self.note([Alert.model_validate(alert) for alert in node.printed])
        return {}

    def damage_kernels(self):
        if files := sorted(self.node_card.folder.glob("kernels/**/*.nb?")):
            damage(self.rng.choice(files), self.rng)
            self.counts["node: kernel cache damaged"] += 1

    def note(self, alerts, shot=True):
        self.counts["shots missed"] += shot and not any(alert.kind == "gunshot" for alert in alerts)
        self.stored |= {alert.id for alert in alerts if alert.seq}
        self.counts["alerts raised"] += sum(not alert.possible for alert in alerts)

    def station(self, power_cut):
        folder, marker, seen = self.station_card.folder, os.urandom(8).hex().encode(), threading.Event()
        settings = StationSettings.model_validate({"forward": {"webhook": self.webhook.url}})
        with sole_use(folder), contextlib.closing(Database(folder, repair)) as database:
            station, stop, failures = Station(database, settings, "forest"), threading.Event(), []
            link, take = station_link.StationLink(station, MqttSettings(**self.broker.mqtt)), station.take

            def take_and_watch(intake, messages, queued=False):
                take(intake, messages, queued)
                if any(marker in payload for _, payload in messages):
                    seen.set()

            def receive():
                try:
                    link.run(stop)
                except Exception as error:
                    failures.append(error)

            station.take = take_and_watch
            (thread := threading.Thread(target=receive)).start()
            try:
                wait_for(lambda: link.settled.is_set() or failures, what="the station's link")
                self.inbox.client.publish("forest/marker/reply", marker, qos=1)
                wait_for(lambda: seen.is_set() or failures, what="the broker's queue")
                # Its requests for what it lacks go at its next step.
                time.sleep(2 * station_link._POLL_S)
            finally:
                stop.set()
                thread.join()
            if failures:
                raise failures[0]
            for notifier in station.notifiers():
                with contextlib.suppress(sqlite3.OperationalError):
                    while notifier.deliver_next():
                        pass
            return cut_power(database.path, database.close) if power_cut else {}

    @contextlib.contextmanager
    def watching_notices(self):
        """A summary does not list its incidents, so they are noted as it is queued."""
        send = Announcer._send

        def note_and_send(announcer, db, told, notice, *more):
            query = "SELECT name FROM incidents WHERE event = ?"
            names = {name for news in told for (name,) in db.execute(query, (news.event["id"],))}
            # A receiver drops a notice whose id it has seen.
            if notice.id not in {taken["id"] for taken in self.webhook.taken}:
                self.incidents_by_notice[notice.id] = names
            send(announcer, db, told, notice, *more)

        with mock.patch.object(Announcer, "_send", note_and_send):
            yield

    @property
    def at_broker(self):
        return {alert["id"]: alert for alert in self.inbox.json("alert")}

    def audit(self):
        """After a few calm rounds, in which the station can ask for what it lacks."""
        self.node_error_s = self.station_error_s = 0
        for _ in range(3):
            self.round(faulty=False)
        sent, counts = self.at_broker, self.counts
        with contextlib.closing(sqlite3.connect(self.station_card.folder / FILE_NAME)) as db:
            kept = {id_ for (id_,) in db.execute("SELECT id FROM alerts")}
        never_sent, not_kept = self.stored - sent.keys(), sent.keys() - kept
        threats = {alert["incident"] for alert in sent.values() if alert["kind"] == "gunshot"}
        told = {
            name for taken in self.webhook.taken for name in self.incidents_by_notice.get(taken["id"], ())
        }
        counts["alerts stored by the node"] += len(self.stored)
        counts["alerts sent from memory"] += len(sent.keys() - self.stored)
        counts["rows destroyed on the node"] += len(never_sent & self.destroyed_on_node)
        counts["rows destroyed at the station"] += len(not_kept & self.destroyed_at_station)
        counts["lost on the node"] += len(never_sent - self.destroyed_on_node)
        counts["lost at the station"] += len(not_kept - self.destroyed_at_station)
        counts["threats sent"] += len(threats)
        counts["threats not forwarded"] += len(threats - told)

    def close(self):
        self.inbox.close()
        self.webhook.close()


def run(folder, rounds, processes, seed):
    counts = Counter(dict.fromkeys(FAILURES, 0))
    cards = [Card(Path(tempfile.mkdtemp(dir=folder)), size_mb=200) for _ in range(2)]
    soundfile.write(shot := folder / "shot.wav", demo.scene()[15 * RATE_HZ : 21 * RATE_HZ], RATE_HZ)
    os.environ["STATE_DIRECTORY"] = str(cards[0].folder / "state")
    models.SoundListener, models.SpeciesListener = map(
        built_once, (models.SoundListener, models.SpeciesListener)
    )
    station_link._POLL_S = 0.02
    for first in range(0, rounds, ROUNDS_A_SITE):
        rng = random.Random(f"{seed} {first}")
        with (
            scratch_broker() as broker,
            contextlib.closing(Site(cards, shot, broker, rng, counts)) as site,
            site.watching_notices(),
        ):
            site.station(power_cut=False)
            site.round(faulty=False)
            for number in range(first, min(first + ROUNDS_A_SITE, rounds)):
                if process := bool(processes) and number % max(rounds // processes, 1) == 0:
                    site.damage_kernels()
                site.round(process=process)
            site.audit()
        print(f"after {number + 1} rounds:", {name: counts[name] for name in FAILURES}, file=sys.stderr)
    print(f"| In {rounds:,} rounds | Count |\n| --- | --- |")
    for name in sorted(counts, key=lambda name: (name in FAILURES, ":" not in name, name)):
        print(f"| {name.capitalize()} | {counts[name]:,} |")
    return not any(counts[name] for name in FAILURES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument(
        "--processes", type=int, default=10, help="boots of the node that are whole processes"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.folder is None:
        with tempfile.TemporaryDirectory() as folder:
            again = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--folder", folder]
            sys.exit(subprocess.run([*PRIVATE_MOUNTS, *again]).returncode)
    logging.basicConfig(level=logging.ERROR)
    sys.exit(not run(arguments.folder, arguments.rounds, arguments.processes, arguments.seed))


if __name__ == "__main__":
    main()
