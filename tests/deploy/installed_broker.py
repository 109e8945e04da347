"""The files that setup.sh writes under a scratch root, served by a real Mosquitto."""

import signal
import ssl
import time

from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.fleet.logins import user_of
from edge.mqtt.broker import MqttSettings
from edge.mqtt.connection import Connection, Publication
from tests.broker import Broker
from tests.deploy.scratch import Scratch

SETUP = "deploy/mosquitto/setup.sh"


class InstalledBroker:
    def __init__(self, folder):
        self.scratch, self.broker = Scratch(folder), Broker(folder / "broker")
        self.etc = self.scratch.root / "etc/mosquitto"
        self.home = self.etc / "forest-edge"
        (self.etc / "conf.d").mkdir(parents=True)

    def setup(self, *arguments, status=0):
        return self.scratch.run(SETUP, *arguments, status=status)

    def start(self):
        conf = (self.etc / "conf.d/forest-edge.conf").read_text()
        conf = conf.replace("listener 8883\n", "").replace("/etc/mosquitto", str(self.etc))
        self.broker.start(f"persistence true\npersistence_location {self.broker.folder}/\n{conf}")

    def reload(self):
        # Mosquitto listens before it handles SIGHUP, which until then would kill it.
        ssl.get_server_certificate(("127.0.0.1", self.broker.port))
        self.broker.process.send_signal(signal.SIGHUP)
        time.sleep(0.3)  # Mosquitto looks for signals ten times a second.

    def settings(self, login):
        folder = self.home / "logins" / login
        return MqttSettings(
            host="127.0.0.1",
            port=self.broker.port,
            ca_file=folder / "ca.crt",
            username=user_of(login),
            password_file=folder / "password.txt",
        )

    def connect(self, login, session_expiry_s=0):
        return Connection(self.settings(login), login, session_expiry_s=session_expiry_s)


def accepted(connection, topic, payload=b"x", retain=False):
    connection.publish(Publication(topic, payload, retain))
    while not connection.receipts:
        connection.poll(1)
    return connection.receipts.popleft().refusal is None


def hear_everything(connection):
    connection.subscribe(["#"], SubscribeOptions(qos=1, noLocal=True))
    accepted(connection, "nowhere")  # Answered after the subscription, and after all that came before.


def heard(connection):
    accepted(connection, "nowhere")
    return {message.topic for message in connection.messages}
