"""setup.sh's files, served by a real Mosquitto to the node's own client."""

import signal
import socket
import ssl
import subprocess
import time

import pytest

from edge.config.file import load_config
from edge.mqtt.connection import Connection
from edge.mqtt.dispatch import Parcel
from edge.mqtt.messages.fields import MAX_CLIP_BYTES
from edge.mqtt.messages.topics import Topics
from tests.broker import Broker, wait_for
from tests.deploy.scratch import Scratch

SETUP = "deploy/mosquitto/setup.sh"
RIDGE, VALLEY = Topics("forest", "ridge-07"), Topics("forest", "007")


class Site:
    def __init__(self, folder):
        self.scratch, self.broker = Scratch(folder), Broker(folder / "broker")
        self.etc = self.scratch.root / "etc/mosquitto"
        self.home = self.etc / "forest-edge"
        (self.etc / "conf.d").mkdir(parents=True)
        self.setup("init", "127.0.0.1", "broker.example.org")
        self.setup("add", "station", "viewer", RIDGE.node, VALLEY.node)

    def setup(self, *arguments, status=0):
        return self.scratch.run(SETUP, *arguments, status=status)

    def start(self):
        conf = (self.etc / "conf.d/forest-edge.conf").read_text()
        conf = conf.replace("listener 8883\n", "").replace("/etc/mosquitto", str(self.etc))
        self.broker.start(f"persistence true\npersistence_location {self.broker.folder}/\n{conf}")

    def reload(self):
        self.broker.process.send_signal(signal.SIGHUP)
        time.sleep(0.3)  # Mosquitto looks for signals ten times a second.

    def settings(self, user):
        name = "station/station.yaml" if user == "station" else "ridge-07/node.yaml"
        mqtt = load_config(self.home / "logins" / name).mqtt
        username = mqtt.username if user == "station" else user
        password_file = self.home / "logins" / user / "password.txt"
        changes = {"port": self.broker.port, "username": username, "password_file": password_file}
        return mqtt.model_copy(update=changes)

    def connect(self, user, session_expiry_s=0):
        return Connection(self.settings(user), user, session_expiry_s=session_expiry_s)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.start()
    yield site
    site.broker.stop(kill=True)


def accepted(connection, topic, payload=b"x"):
    connection.publish(Parcel(topic, payload))
    while not connection.receipts:
        connection.poll(1)
    return connection.receipts.popleft().refusal is None


def hear_everything(connection):
    connection.subscribe("#")
    accepted(connection, "nowhere")  # Answered after the subscription, and after all that came before.


def heard(connection):
    accepted(connection, "nowhere")
    return {message.topic for message in connection.messages}


def reports(topics):
    return {topics.alert("gunshot"), topics.digest, topics.status, topics.reply, topics.clip("a1")}


DISCOVERY = "homeassistant/event/ridge-07/config"
TOPICS = {
    *reports(RIDGE),
    *reports(VALLEY),
    RIDGE.request,
    VALLEY.request,
    DISCOVERY,
    "forest/ridge-07/other",
    "ridge-07/007/status",
    "forest/forest/alert/gunshot",
    "forest/viewer/alert/gunshot",
}


def test_each_login_writes_and_reads_only_its_own_topics(site):
    users = {user: site.connect(user) for user in ("station", "viewer", RIDGE.node, VALLEY.node)}
    for connection in users.values():
        hear_everything(connection)
    written = {user: {topic for topic in TOPICS if accepted(link, topic)} for user, link in users.items()}
    assert written == {
        "station": {RIDGE.request, VALLEY.request, DISCOVERY},
        "viewer": set(),
        RIDGE.node: reports(RIDGE),
        VALLEY.node: reports(VALLEY),
    }
    news = reports(RIDGE) | reports(VALLEY)
    assert {user: heard(connection) for user, connection in users.items()} == {
        "station": news,
        "viewer": {DISCOVERY} | {topic for topic in news if "/clip/" not in topic and "/reply" not in topic},
        RIDGE.node: {RIDGE.request},
        VALLEY.node: {VALLEY.request},
    }


def test_a_node_hears_the_status_of_a_twin(site):
    with site.connect(RIDGE.node) as node, Connection(site.settings(RIDGE.node), "twin") as twin:
        hear_everything(node)
        assert accepted(twin, RIDGE.status)
        assert heard(node) == {RIDGE.status}


def test_the_largest_clip_passes(site):
    with site.connect(RIDGE.node) as node:
        assert accepted(node, RIDGE.clip("a1"), bytes(MAX_CLIP_BYTES))


def test_alerts_wait_for_an_absent_station_across_reloads_and_a_restart(site):
    def send(numbers):
        with site.connect(RIDGE.node) as node:
            assert all(accepted(node, RIDGE.alert("gunshot"), b"%d" % number) for number in numbers)

    with site.connect("station", session_expiry_s=2**32 - 1) as station:
        hear_everything(station)
        station.disconnect()
    send(range(900))
    site.reload()
    send(range(900, 1000))
    site.broker.stop()
    site.start()
    send(range(1000, 1100))
    site.reload()
    send(range(1100, 1200))
    with site.connect("station", session_expiry_s=2**32 - 1) as station:
        wait_for(lambda: [station.poll(0) for _ in range(100)] and len(station.messages) >= 1200)
    assert [int(message.payload) for message in station.messages] == list(range(1200))


@pytest.mark.parametrize("change", [{"username": None}, {"username": "forest"}])
def test_a_login_without_the_right_password_is_refused(site, change):
    with pytest.raises(ConnectionError, match="refused the login"):
        Connection(site.settings(RIDGE.node).model_copy(update=change), "stranger")


def test_certificate_passes_strict_checks_under_every_name_ever_given(site):
    site.setup("init", "new.example.org", "fd00::1")
    site.broker.stop()
    site.start()
    context = ssl.create_default_context(cafile=site.home / "logins/ridge-07/ca.crt")
    context.verify_flags |= ssl.VERIFY_X509_STRICT

    def shake_hands(name):
        with socket.create_connection(("127.0.0.1", site.broker.port)) as channel:
            context.wrap_socket(channel, server_hostname=name).close()

    for name in ("broker.example.org", "new.example.org", "fd00::1", "localhost"):
        shake_hands(name)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands("other.example.org")


@pytest.mark.parametrize("clock_s", [5, 2**32], ids=["1970", "2106"])
def test_certificate_holds_whatever_a_nodes_clock_says(site, clock_s):
    verify = f"openssl verify -x509_strict -purpose sslserver -attime {clock_s} -CAfile ca.crt broker.crt"
    assert subprocess.check_output(verify.split(), cwd=site.home, text=True) == "broker.crt: OK\n"


def test_running_again_keeps_the_authority_passwords_and_edits(site):
    (site.home / "acl").write_text("# edited\n")
    (site.etc / "conf.d/forest-edge.conf").write_text("# edited\n")
    kept = [site.home / name for name in ("ca.crt", "passwords", "acl", "logins/007/password.txt")]
    kept.append(site.etc / "conf.d/forest-edge.conf")
    before = [path.read_bytes() for path in kept]
    site.setup("init", "127.0.0.1")
    assert "already has a login" in site.setup("add", "007")
    assert [path.read_bytes() for path in kept] == before


def test_a_removed_node_is_cut_off_and_no_other(site):
    site.setup("add", "7")
    site.reload()
    with site.connect("7") as stolen:
        site.setup("remove", "7")
        site.reload()
        with pytest.raises(ConnectionError):
            wait_for(lambda: stolen.poll(0.1))
    with site.connect("007") as other:
        assert accepted(other, VALLEY.digest)


def test_secrets_are_private_and_never_printed(site):
    printed = site.setup("add", "new")
    password = (site.home / "logins/new/password.txt").read_text().strip()
    assert password not in printed + (site.home / "passwords").read_text()
    assert not [path for path in site.home.rglob("*") if path.stat().st_mode & 0o077]


def test_written_settings_name_the_node_even_if_it_looks_like_a_number(site):
    config = load_config(site.home / "logins/007/node.yaml")
    assert (config.node.id, config.mqtt.username, config.mqtt.tls) == ("007", "007", True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["add", "good", "ridge/+"], "is no id"),
        (["add", ".."], "is no id"),
        (["add", "forest"], "the station's user name"),
        (["remove", "007", "unknown"], "has no login"),
        (["init", "mqtts://broker.example.org"], "is no host"),
        (["init", "broker.example.org:8883"], "is no host"),
        (["init", "10.0.0.300"], "made no certificate"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(site, arguments, complaint):
    def files():
        return {path: path.read_bytes() for path in site.etc.rglob("*") if path.is_file()}

    before = files()
    assert complaint in site.setup(*arguments, status=2)
    assert files() == before


def test_settings_that_stop_an_existing_broker_are_taken_back(tmp_path):
    scratch = Scratch(tmp_path)
    conf = scratch.root / "etc/mosquitto/conf.d/forest-edge.conf"
    conf.parent.mkdir(parents=True)
    scratch.stand_in("systemctl", f"test ! -e '{conf}'")
    assert "did not start" in scratch.run(SETUP, "init", "broker.example.org", status=2)
    assert not conf.exists()
    assert scratch.calls("systemctl") == ["restart mosquitto"] * 2
