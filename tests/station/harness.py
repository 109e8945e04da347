"""A station inside the test, a station as a process, and the things that talk to them. All on loopback."""

import json
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl

import httpx
import paho.mqtt.client as mqtt
from starlette.testclient import TestClient

from edge.config.station import StationSettings
from edge.mqtt.broker import MqttSettings
from edge.station import requests, upkeep
from edge.station.clock import now_ms
from edge.station.context import Station
from edge.station.database import Database
from edge.station.forwarding import follow_ups
from edge.station.link import StationLink
from edge.station.location.locator import solve_pending
from edge.station.repair import repair
from edge.station.shots import distance_km
from edge.station.simulated import SimulatedNode
from edge.station.web.access import page_password
from edge.station.web.app import make_app
from tests.broker import free_port, wait_for

DEPLOYED = Path(__file__).parents[2] / "deploy/mosquitto/forest-edge.conf"
GUN = 52.002, 23.003


def deployed_settings(broker):
    """The deployed broker's persistence and queues, on a plain listener."""
    lines = re.findall(r"^(?:persistence |persistent_|autosave_|max_|queue_).*", DEPLOYED.read_text(), re.M)
    return "\n".join([*lines, f"persistence_location {broker.folder}/", "allow_anonymous true"])


def km_north(km):
    return {"latitude": 52 + km / 111.195, "longitude": 23}


def placed_nodes(room, **km):
    """Nodes on a line, by how far north each is, that have told the station so."""
    nodes = [SimulatedNode(name, **km_north(north)) for name, north in km.items()]
    room.take(*(node.status(room.now) for node in nodes))
    return nodes


def shot_at_five_nodes(room, **fields):
    """The alerts of a shot that was fired at `GUN` ten seconds ago."""
    places = (52, 23), (52.005, 23), (52, 23.008), (52.005, 23.008), (52.007, 23.004)
    nodes = [SimulatedNode(f"n{n}", latitude=north, longitude=east) for n, (north, east) in enumerate(places)]
    room.take(*(node.status(room.now) for node in nodes))
    timed = {"onsets_ms": (0,), "clock_error_ms": 1} | fields
    return [
        node.alert("gunshot", room.now - 10_000 + round(distance_km(GUN, place) / 0.34 * 1000), **timed)
        for node, place in zip(nodes, places, strict=True)
    ]


def titles(notices):
    return [notice["title"] for notice in notices]


def zero_page(file, tree):
    """The first page of a table or an index, or with None of the file."""
    with closing(sqlite3.connect(file)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (tree,)).fetchone() or (1,)
    with file.open("r+b") as content:
        content.seek(4096 * (page - 1))
        content.write(bytes(4096))


class Client:
    http: httpx.Client

    def get(self, name, **query):
        return self.http.get(f"/api/{name}", params=query).raise_for_status().json()

    def post(self, name, **body):
        return self.http.post(f"/api/{name}", json=body).raise_for_status().json()

    def threats(self):
        return self.get("overview", unchecked=500)["unchecked"]

    def conditions(self):
        return {node["id"]: node["condition"] for node in self.get("overview")["nodes"]}


class Room(Client):
    """A station without threads: the test hands it messages, and says what time it is."""

    def __init__(self, folder, **settings):
        self.now = now_ms()
        self.database = Database(folder, repair)
        self.station = Station(self.database, StationSettings.model_validate(settings), "forest")
        self.http = TestClient(
            make_app(self.station, page_password(self.station.settings)), "http://127.0.0.1:8080"
        )
        self.notifiers = self.station.notifiers()

    def take(self, *messages):
        return self.station.intake.take(messages, self.now)

    def asked(self):
        """The requests that would now be published."""
        with self.database.writing() as db:
            return [row["body"] for row in requests.take_unsent(db, self.now)]

    def answer_as(self, node):
        for body in self.asked():
            self.take(*node.answer(body, self.now))

    def watch(self, listened_ms=0):
        with self.database.writing() as db:
            self.station.announcer.nodes(db, self.now, listened_ms)

    def wait(self, time_ms):
        """Let time pass, and do what falls due."""
        self.now += time_ms
        return self.take()

    def locate(self):
        while solve_pending(
            self.database, 3, lambda db, events: follow_ups.note_change(db, events, self.now)
        ):
            pass

    def deliver(self):
        for notifier in self.notifiers:
            while notifier.deliver_next():
                pass

    @contextmanager
    def linked(self, broker, **more):
        link, stop = StationLink(self.station, MqttSettings(**broker.mqtt, **more)), threading.Event()
        jobs = link.run, partial(upkeep.keep_time, self.station)
        threads = [threading.Thread(target=job, args=(stop,)) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            wait_for(link.settled.is_set, what="the link")
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def close(self):
        self.database.close()


class StationProcess(Client):
    def __init__(self, folder, broker, **settings):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.config, self.log = folder / "station.yaml", folder / "station.log"
        station = {"state_dir": "station", "listen": f"127.0.0.1:{port}", **settings}
        self.config.write_text(json.dumps({"mqtt": broker and broker.mqtt, "station": station}))
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.process = None

    def start(self, *options):
        command = [sys.executable, "-m", "edge", "station", "-c", self.config, *options]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        with self.process.stdout as output:
            assert self.url in output.readline(), self.log.read_text()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Radio:
    """Puts simulated nodes on a broker, where they answer requests."""

    def __init__(self, broker, nodes=()):
        self._nodes = {node.topics.request: node for node in nodes}
        subscribed = []
        self._client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        self._client.on_connect = lambda client, *_: client.subscribe("forest/+/request", qos=1)
        self._client.on_subscribe = lambda *_: subscribed.append(True)
        self._client.on_message = self._answer
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()
        wait_for(lambda: subscribed, what="the subscription")

    def send(self, *messages):
        """Returns once the broker has acknowledged them."""
        for sent in [self.publish(*message) for message in messages]:
            sent.wait_for_publish(60)
            assert sent.is_published()

    def publish(self, topic, payload):
        return self._client.publish(topic, payload, qos=1, retain=topic.endswith("/status"))

    def _answer(self, _client, _data, request):
        if node := self._nodes.get(request.topic):
            for message in node.answer(request.payload, now_ms()):
                self.publish(*message)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


class Endpoint:
    """A web server that keeps what it is sent. `respond` maps a request to a status, or one with JSON."""

    def __init__(self, respond=lambda _post: 200):
        self.respond, self.posts, self.taken = respond, [], []
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
                is_json = "json" in self.headers.get("Content-Type", "")
                body = json.loads(body) if is_json else dict(parse_qsl(body))
                post = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
                endpoint.posts.append(post)
                answer = endpoint.respond(post)
                status, content = (
                    (answer, "") if isinstance(answer, int) else (answer[0], json.dumps(answer[1]))
                )
                if status < 300:
                    endpoint.taken.append(body)
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content.encode())

            do_GET = do_PATCH = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
