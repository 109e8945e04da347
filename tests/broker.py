"""A real Mosquitto on loopback, and a client that collects what it relays."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time

import paho.mqtt.client as mqtt


def wait_for(condition, seconds=60, what="the condition"):
    """The condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.settings = "allow_anonymous true"
        folder.mkdir(parents=True, exist_ok=True)

    def start(self, settings=None):
        """`settings` are mosquitto.conf lines for the listener; a restart keeps the last ones."""
        self.settings = settings or self.settings
        conf = self.folder / "mosquitto.conf"
        conf.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{self.settings}\n")
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "mosquitto is missing; `make test` installs it"
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([program, "-c", conf], stdout=log, stderr=log)
        wait_for(lambda: listening(self.port) or self.process.poll() is not None, what="mosquitto")
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def stop(self, kill=False):
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait()
            self.process = None

    @property
    def mqtt(self):
        """The YAML section that reaches this broker."""
        return {"host": "127.0.0.1", "port": self.port, "tls": False}


class Inbox:
    def __init__(self, port, topic="#", prepare=None, client_id=""):
        """With a `client_id`, the broker keeps the session."""
        self.messages, subscribed = [], []
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id, protocol=mqtt.MQTTv5)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        if prepare:
            prepare(self.client)
        properties = mqtt.Properties(mqtt.PacketTypes.CONNECT)
        properties.SessionExpiryInterval = 3600 if client_id else 0
        self.client.connect("127.0.0.1", port, clean_start=not client_id, properties=properties)
        self.client.loop_start()
        wait_for(lambda: subscribed, what="the subscription")

    def json(self, part):
        return [json.loads(message.payload) for message in list(self.messages) if part in message.topic]

    def wait(self, part, where=lambda _: True, **fields):
        """The first JSON message with `part` in its topic that has these fields."""

        def found():
            return [item for item in self.json(part) if fields.items() <= item.items() and where(item)]

        return wait_for(found, what=f"{part} with {fields}")[0]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
