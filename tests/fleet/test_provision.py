import shutil
import socket
import ssl
import subprocess

import pytest
import yaml

from edge.config.file import load_config
from edge.datasets.node_table import read_nodes
from edge.fleet.keys import public_wireguard_key
from edge.mqtt.connection import Connection
from tests.broker import wait_for
from tests.deploy.installed_broker import InstalledBroker, accepted, hear_everything, heard
from tests.fleet.provisioned import ProvisionedFleet, forest_edge, node_yaml

HEADER = "id,latitude,longitude\n"
TWO = f"{HEADER}ridge-07,49.07,13.35\n007,-3.1,-60.02\n"


@pytest.fixture
def fleet(tmp_path):
    return tmp_path / "fleet"


@pytest.fixture
def provision(fleet):
    def provision(table, *options, broker="broker.example.org", status=0):
        path = fleet.with_name("nodes.csv")
        path.write_text(table)
        return forest_edge("provision", path, "--broker", broker, "-o", fleet, *options, status=status)

    return provision


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_node_gets_its_place_login_and_certificate(provision, fleet):
    printed = provision(TWO, "--allow-clips")
    config = load_config(node_yaml(fleet, "007"))
    assert (config.node.id, config.node.latitude, config.node.longitude) == ("007", -3.1, -60.02)
    assert (config.mqtt.address, config.mqtt.username) == (("broker.example.org", 8883), "007")
    assert config.mqtt.ca_file.read_bytes() == (fleet / "broker/ca.crt").read_bytes()
    password = config.mqtt.password_file.read_bytes().strip()
    assert [path for path, content in contents(fleet).items() if password in content] == [
        config.mqtt.password_file
    ]
    assert password.decode() not in printed
    assert not [path for path in fleet.rglob("*") if path.stat().st_mode & 0o077]
    planned = read_nodes(load_config(fleet / "station/station.yaml").station.nodes_file)
    assert [(node.id, node.latitude) for node in planned] == [("ridge-07", 49.07), ("007", -3.1)]


def test_with_nobody_to_ask_a_node_allows_only_what_was_named(provision, fleet):
    table = "id,lat,lon,Allow updates,notes\na,1,2,,by the ford\nb,1,3,Yes,\n"
    assert "--allow-settings --allow-updates" in provision(table, "--allow-clips")
    allowed = [load_config(node_yaml(fleet, name)).allow for name in "ab"]
    assert [(each.clips, each.settings, each.updates) for each in allowed] == [
        (True, False, False),
        (True, False, True),
    ]


def test_at_a_terminal_it_asks_once(provision, fleet, monkeypatch):
    asked = []
    monkeypatch.setattr("edge.cli.provision._at_a_terminal", lambda: True)
    monkeypatch.setattr(
        "click.confirm", lambda question, default: asked.append(question) or "audio" not in question
    )
    provision(TWO)
    provision(TWO)
    allow = load_config(node_yaml(fleet, "007")).allow
    assert (len(asked), allow.clips, allow.settings, allow.updates) == (3, False, True, True)


def test_running_again_changes_nothing_and_new_rows_only_add(provision, fleet):
    provision(TWO, "--allow-updates")
    before = contents(fleet)
    provision(TWO)
    assert contents(fleet) == before
    assert "3 nodes, 1 of them new" in provision(f"{HEADER}ford,49.1,13.4\n")
    changed = {path.name for path, content in before.items() if path.read_bytes() != content}
    assert changed == {"passwords", "nodes.csv", "fleet.json"}
    assert (fleet / "broker/passwords").read_bytes().count(b"\n") == 6
    assert load_config(node_yaml(fleet, "ford")).allow.updates


def test_a_moved_node_is_written_again_unless_its_file_was_edited(provision, fleet):
    provision(TWO)
    edited = node_yaml(fleet, "007")
    edited.write_text(edited.read_text() + "audio: {device: USB}\n")
    assert f"Kept {edited}" in provision(f"{HEADER}ridge-07,50,14\n007,51,15\n")
    assert load_config(node_yaml(fleet, "ridge-07")).node.latitude == 50
    assert load_config(edited).audio.device == "USB"


def test_shared_settings_reach_the_nodes_and_the_station_and_a_row_overrides_them(provision, fleet):
    shared = fleet.with_name("shared.yaml")
    shared.write_text("link: {daily_kb: 500}\nstation:\n  forward: {apprise: 'json://localhost/secret'}\n")
    provision("id;latitude;longitude;daily_kb\na;1,5;2,5;\nb;1,6;2,5;2000\n", "--settings", shared)
    assert [load_config(node_yaml(fleet, name)).link.daily_kb for name in "ab"] == [500, 2000]
    assert load_config(fleet / "station/station.yaml").station.forward.apprise
    assert "secret" not in node_yaml(fleet, "a").read_text()


@pytest.mark.parametrize(
    ("written", "degrees"),
    [
        ("49,070", 49.07),
        ("−3.5", -3.5),
        ("3.5 S", -3.5),
        ("N 49.07°", 49.07),
        ("49° 4′ 12″ N", 49.07),
        ("3°30.0'S", -3.5),
    ],
)
def test_a_coordinate_is_read_as_receivers_and_spreadsheets_write_it(tmp_path, written, degrees):
    (tmp_path / "nodes.csv").write_text(f"id;latitude;longitude\na;{written};10\n")
    assert read_nodes(tmp_path / "nodes.csv")[0].latitude == pytest.approx(degrees)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Ridge-07,1,2", "duplicate id"),
        ("a,91,2", "latitude"),
        ("a,1,", "longitude"),
        ("a,nan,2", "latitude"),
        ("a,13 E,49 N", "latitude"),
        ("a,-3 S,2", "latitude"),
        ("a,0,0", "no fix"),
        ("../a,1,2", "id is"),
        ("ridge 8,1,2", "id is"),
        ("viewer,1,2", "a login of its own"),
        ("a,1,2,Mars/Olympus", "timezone"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(provision, fleet, row, cause):
    printed = provision(f"id,latitude,longitude,timezone\nridge-07,49,13\n{row}\n", status=2)
    assert "line 3" in printed and cause in printed
    assert not fleet.exists()


@pytest.mark.parametrize("host", ["mqtts://broker.example.org", "broker.example.org:8883", "10.0.0.300"])
def test_a_bad_host_is_named(provision, fleet, host):
    assert "is no host" in provision(TWO, broker=host, status=2)
    assert not fleet.exists()


def test_a_lost_key_is_never_replaced(provision, fleet):
    provision(TWO)
    (fleet / "keys/update.key").unlink()
    assert "put it back" in provision(TWO, status=2)


def test_an_ssh_key_gives_each_node_an_admin_and_a_wireguard_peer(provision, fleet):
    key = fleet.with_name("id.pub")
    key.write_text("ssh-ed25519 AAAAC3Nza\n")
    provision(TWO, "--ssh-key", key)
    user_data = (fleet / "nodes/007/user-data").read_text()
    assert user_data.startswith("#cloud-config\n")
    assert yaml.safe_load(user_data)["users"][0]["ssh_authorized_keys"] == ["ssh-ed25519 AAAAC3Nza"]
    public = public_wireguard_key(node_yaml(fleet, "007").with_name("wireguard").joinpath("key").read_bytes())
    address = yaml.safe_load((fleet / "broker/inventory.yaml").read_text())["nodes"]["hosts"]["007"][
        "ansible_host"
    ]
    assert f"PublicKey = {public}\nAllowedIPs = {address}\n" in (fleet / "broker/forest.conf").read_text()
    assert "no SSH public key" in provision(TWO, "--ssh-key", fleet / "keys/update.key", status=2)


class TestAtTheBroker:
    @pytest.fixture
    def site(self, tmp_path):
        site = ProvisionedFleet(tmp_path, ["ridge-07", "Šumava"])
        yield site
        site.broker.stop(kill=True)

    def test_an_alert_reaches_the_station(self, site):
        with Connection(load_config(site.folder / "station/station.yaml").mqtt, "station") as station:
            hear_everything(station)
            with Connection(site.config("Šumava").mqtt, "node") as node:
                assert accepted(node, "forest/Šumava/alert/gunshot")
            assert heard(station) == {"forest/Šumava/alert/gunshot"}

    def test_the_certificate_passes_strict_checks_under_every_name_and_clock(self, site):
        site.provision("--broker", "new.example.org", "--broker", "fd00::1")
        site.provision()
        site.setup("install", site.folder / "broker")
        site.broker.stop()
        site.start()
        context = ssl.create_default_context(cafile=site.config("ridge-07").mqtt.ca_file)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        for name in ("127.0.0.1", "new.example.org", "fd00::1"):
            with socket.create_connection(("127.0.0.1", site.broker.port)) as channel:
                context.wrap_socket(channel, server_hostname=name).close()
        for clock_s in (5, 2**32):
            verify = f"openssl verify -x509_strict -attime {clock_s} -CAfile ca.crt broker.crt"
            assert subprocess.check_output(verify.split(), cwd=site.home, text=True) == "broker.crt: OK\n"

    def test_a_removed_login_stays_removed_until_it_has_a_new_password(self, site):
        with Connection(site.config("ridge-07").mqtt, "stolen") as stolen:
            site.setup("remove", "ridge-07")
            site.provision()
            assert "stays removed" in site.setup("install", site.folder / "broker")
            site.reload()
            with pytest.raises(ConnectionError):
                wait_for(lambda: stolen.poll(0.1))
        shutil.rmtree(site.folder / "nodes/ridge-07")
        site.provision()
        site.setup("install", site.folder / "broker")
        site.reload()
        Connection(site.config("ridge-07").mqtt, "replacement").close()


def test_a_broker_from_setup_sh_keeps_its_nodes_when_provisioning_takes_over(provision, fleet, tmp_path):
    site = InstalledBroker(tmp_path)
    site.setup("init", "127.0.0.1")
    site.setup("add", "old")
    provision(TWO)
    assert "another authority" in site.setup("install", fleet / "broker", status=2)
    shutil.rmtree(fleet)
    (fleet / "keys").mkdir(parents=True)
    for name in ("ca.crt", "ca.key", "hosts"):
        shutil.copy(site.home / name, fleet / "keys")
    provision(TWO)
    site.setup("install", fleet / "broker")
    site.start()
    try:
        site.connect("old").close()
    finally:
        site.broker.stop(kill=True)
