"""setup.sh's files, served by a real Mosquitto to the node's own client."""

import socket
import ssl
import subprocess

import pytest

from edge.config.file import load_config
from edge.mqtt.budget import Budget, LinkSettings
from edge.mqtt.connection import Connection
from edge.mqtt.link import Identity, Link
from edge.mqtt.messages.fields import MAX_CLIP_BYTES
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.topics import Topics
from edge.mqtt.messages.update import chunk_topic, offer_topic
from edge.mqtt.outbox import Outbox
from tests.broker import wait_for
from tests.deploy.installed_broker import SETUP, InstalledBroker, accepted, hear_everything, heard
from tests.deploy.scratch import REPO, Scratch

RIDGE, VALLEY = Topics("forest", "ridge-07"), Topics("forest", "007")


@pytest.fixture
def site(tmp_path):
    site = InstalledBroker(tmp_path)
    site.setup("init", "127.0.0.1", "broker.example.org")
    site.setup("add", "station", "viewer", RIDGE.node, VALLEY.node)
    site.start()
    yield site
    site.broker.stop(kill=True)


def reports(topics):
    return {
        topics.alert("gunshot"),
        topics.possible("gunshot"),
        topics.digest,
        topics.status,
        topics.reply,
        topics.clip("a1"),
    }


DISCOVERY = "homeassistant/event/ridge-07/config"
CHUNK = chunk_topic("forest", "0" * 64, 0)
UPDATES = {offer_topic("forest", RIDGE.node, "sounds"), offer_topic("forest", VALLEY.node, "sounds"), CHUNK}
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
    "forest/updater/alert/gunshot",
    *UPDATES,
}


def test_each_login_writes_and_reads_only_its_own_topics(site):
    site.setup("add", "updater")
    site.reload()
    users = {user: site.connect(user) for user in ("station", "viewer", "updater", RIDGE.node, VALLEY.node)}
    for connection in users.values():
        hear_everything(connection)
    written = {user: {topic for topic in TOPICS if accepted(link, topic)} for user, link in users.items()}
    assert written == {
        "station": {RIDGE.request, VALLEY.request, DISCOVERY},
        "viewer": set(),
        "updater": UPDATES,
        RIDGE.node: reports(RIDGE),
        VALLEY.node: reports(VALLEY),
    }
    news = reports(RIDGE) | reports(VALLEY)
    assert {user: heard(connection) for user, connection in users.items()} == {
        "station": news,
        "viewer": {DISCOVERY} | {topic for topic in news if "/clip/" not in topic and "/reply" not in topic},
        "updater": {RIDGE.status, VALLEY.status},
        RIDGE.node: {RIDGE.request, offer_topic("forest", RIDGE.node, "sounds"), CHUNK},
        VALLEY.node: {VALLEY.request, offer_topic("forest", VALLEY.node, "sounds"), CHUNK},
    }


@pytest.mark.parametrize("other", ["viewer", RIDGE.node])
@pytest.mark.parametrize("client_id", ["station", "forest"])
def test_no_other_login_can_take_the_stations_session(site, other, client_id):
    with site.connect("station", session_expiry_s=3600) as station:
        hear_everything(station)
        station.disconnect()
    with site.connect(VALLEY.node) as node:
        assert accepted(node, VALLEY.alert("gunshot"))
    with Connection(site.settings(other), client_id) as dashboard:
        dashboard.disconnect()
    with site.connect("station", session_expiry_s=3600) as station:
        assert heard(station) == {VALLEY.alert("gunshot")}
        with Connection(site.settings(other), client_id):
            assert accepted(station, RIDGE.request)


def test_dashboards_with_a_login_each_stay_connected_together(site):
    site.setup("add", "viewer2")
    site.reload()
    with site.connect("viewer") as first, site.connect("viewer2") as second, site.connect("007") as node:
        hear_everything(first)
        hear_everything(second)
        assert accepted(node, VALLEY.digest)
        assert heard(first) == heard(second) == {VALLEY.digest}


def test_two_cards_with_one_login_report_the_clash(site, tmp_path):
    def start(instance):
        (folder := tmp_path / instance).mkdir()
        link = Link(
            site.settings(RIDGE.node),
            LinkSettings(),
            Identity(RIDGE.node, instance, instance),
            Outbox(folder, 100),
            Budget(None, folder / "bytes"),
            lambda: Status(node=RIDGE.node, state="listening", online=True, instance=instance),
        )
        link.start()
        wait_for(lambda: link.acknowledged)
        return link

    links = [start("first"), start("second")]
    try:
        wait_for(lambda: any("clash" in problem for link in links for problem in link.problems))
    finally:
        for link in links:
            link.stop()


def test_init_brings_unedited_files_of_an_earlier_release_up_to_date(site):
    files = {"acl": site.home / "acl", "forest-edge.conf": site.etc / "conf.d/forest-edge.conf"}
    for name, path in files.items():
        path.write_text("# earlier\n")
        (site.home / f"{name}.shipped").write_text("# earlier\n")
    site.setup("init", "127.0.0.1")
    for name, path in files.items():
        assert path.read_text() == (REPO / "deploy/mosquitto" / name).read_text()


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
    assert site.setup("init", "127.0.0.1").count("which was edited") == 2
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
    ("arguments", "cause"),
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
def test_a_bad_argument_is_named_and_changes_nothing(site, arguments, cause):
    def files():
        return {path: path.read_bytes() for path in site.etc.rglob("*") if path.is_file()}

    before = files()
    assert cause in site.setup(*arguments, status=2)
    assert files() == before


def test_settings_that_stop_an_existing_broker_are_taken_back(tmp_path):
    scratch = Scratch(tmp_path)
    conf = scratch.root / "etc/mosquitto/conf.d/forest-edge.conf"
    conf.parent.mkdir(parents=True)
    scratch.stand_in("systemctl", f"test ! -e '{conf}'")
    assert "did not start" in scratch.run(SETUP, "init", "broker.example.org", status=2)
    assert not conf.exists()
    assert scratch.calls("systemctl") == ["restart mosquitto"] * 2
