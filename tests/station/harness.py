"""A station inside the test, a station as a process, and the things that talk to them. All on loopback."""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import paho.mqtt.client as mqtt
from starlette.testclient import TestClient

from edge.config.station import StationSettings
from edge.mqtt.broker import MqttSettings
from edge.station import requests
from edge.station.clock import now_ms
from edge.station.context import Desk
from edge.station.database import Database
from edge.station.forwarding.courier import Courier
from edge.station.link import Link
from edge.station.web.app import make_app
from edge.station.web.guard import page_password
from tests.broker import free_port, wait_for

DEPLOYED = Path(__file__).parents[2] / "deploy/mosquitto/forest-edge.conf"


def deployed_settings(broker):
    """The deployed broker's persistence and queues, on a plain listener."""
    lines = re.findall(r"^(?:persistence |persistent_|autosave_|max_|queue_).*", DEPLOYED.read_text(), re.M)
    return "\n".join([*lines, f"persistence_location {broker.folder}/", "allow_anonymous true"])


def km_north(km):
    return {"latitude": 52 + km / 111.195, "longitude": 23}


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
        self.database = Database(folder)
        self.desk = Desk.of(self.database, StationSettings.model_validate(settings), "forest")
        self.http = TestClient(
            make_app(self.desk, page_password(self.desk.settings)), "http://127.0.0.1:8080"
        )
        self.couriers = [Courier(self.database, *named) for named in self.desk.targets.items()]

    def take(self, *messages):
        return self.desk.intake.take(messages, self.now)

    def asked(self):
        """The requests that would now be published."""
        with self.database.writing() as db:
            return [row["body"] for row in requests.take_unsent(db, self.now)]

    def answer_as(self, node):
        for body in self.asked():
            self.take(*node.answer(body, self.now))

    def watch(self, connected_ms=0):
        with self.database.writing() as db:
            self.desk.announcer.nodes(db, self.now, connected_ms)

    def deliver(self):
        for courier in self.couriers:
            while courier.deliver_next():
                pass

    @contextmanager
    def linked(self, broker, **more):
        link, stop = Link(self.desk, MqttSettings(**broker.mqtt, **more)), threading.Event()
        thread = threading.Thread(target=link.run, args=(stop,))
        thread.start()
        try:
            wait_for(link.settled.is_set, what="the link")
            yield
        finally:
            stop.set()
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
    """A web server that keeps what is posted to it. `respond` maps a post to an HTTP status."""

    def __init__(self, respond=lambda _post: 200):
        self.respond, self.posts, self.taken = respond, [], []
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                post = SimpleNamespace(path=self.path, headers=self.headers, body=body)
                endpoint.posts.append(post)
                status = endpoint.respond(post)
                if status < 300:
                    endpoint.taken.append(body)
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
