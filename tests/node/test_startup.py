import re
import shutil

import pytest

from edge.config.file import load_node_config
from edge.models.bundle import shipped
from edge.mqtt.client import new_client
from edge.node.last_good import LastGood
from edge.node.setup import Setup
from edge.node.startup import started
from edge.system.errors import InputError
from tests.process import write_config

MQTT = {"host": "127.0.0.1", "tls": False, "username": "ridge", "password_file": "password"}


@pytest.fixture
def boot(tmp_path, monkeypatch):
    """Starts with `node.yaml` as it is, as the service or at a terminal, and gives the settings in force."""
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    (tmp_path / "password").write_text("hunter2\n")
    path = tmp_path / "node.yaml"

    def boot(service=True):
        with started(lambda: load_node_config(path), LastGood(path) if service else None) as (setup, _):
            return setup

    return boot


def damaged_copy(kind, folder):
    next(shutil.copytree(shipped(kind), folder / kind).glob("*.tflite")).write_bytes(b"junk")
    return kind


def test_the_service_falls_back_to_its_last_good_settings_and_a_person_gets_the_error(boot, tmp_path):
    path = write_config(tmp_path, mqtt=MQTT, detect={"gunshot": {"threshold": 0.777}})
    good = boot().config
    for text in (b"", bytes(300), b"mqtt: [", b"detect: {gunshoot: {}}", None):
        path.unlink() if text is None else path.write_bytes(text)
        with pytest.raises(InputError, match=r"node\.yaml") as refusal:
            boot(service=False)
        setup = boot()
        assert (setup.config.mqtt, setup.thresholds["gunshot"]) == (good.mqtt, 0.777)
        assert setup.problems == [f"the last good settings are used: {refusal.value}"]


def test_a_file_cut_off_before_its_broker_is_not_taken_for_new_settings(boot, tmp_path):
    path = write_config(tmp_path, mqtt=MQTT, detect={"gunshot": {"threshold": 0.777}})
    good = boot().config
    path.write_bytes(path.read_bytes().partition(b"77")[0] + b"7")
    setup = boot()
    assert (setup.config.mqtt, "cut short" in setup.problems[0]) == (good.mqtt, True)


def test_settings_that_never_worked_stop_the_service_too(boot, tmp_path):
    (tmp_path / "node.yaml").write_text("mqtt: [")
    with pytest.raises(InputError, match="line 1"):
        boot()


def test_with_the_copy_damaged_too_alerts_wait_for_a_broker(boot, tmp_path):
    path = write_config(tmp_path, mqtt=MQTT)
    boot()
    copy = next(tmp_path.glob("state/last-good-*/settings"))
    copy.write_bytes(copy.read_bytes().replace(b"ridge", b"ridgd"))
    path.write_text("")
    setup = boot()
    assert setup.awaits_settings
    assert "gunshot" in setup.plan.sound_rules
    assert "is damaged" in setup.problems[0]


@pytest.mark.parametrize("left", [None, b"", bytes(8)])
def test_the_service_logs_in_with_its_copy_of_a_lost_password(boot, tmp_path, left):
    write_config(tmp_path, mqtt=MQTT)
    boot()
    (tmp_path / "password").unlink() if left is None else (tmp_path / "password").write_bytes(left)
    with pytest.raises(InputError, match="password_file"):
        boot(service=False)
    for _ in range(2):
        setup = boot()
        assert new_client(setup.config.mqtt, "").password == "hunter2"
        assert "password_file" in setup.problems[0]
    assert setup.config.mqtt.password_file.parent.stat().st_mode & 0o077 == 0


def test_a_damaged_species_bundle_stops_neither_threats_nor_a_reload(boot, tmp_path):
    sections = {"species": {"bundle": damaged_copy("species", tmp_path), "watch": ["Parus major"]}}
    path = write_config(tmp_path, **sections, detect={"Parus major": {"threshold": 0.5}})
    setup = boot(service=False)
    assert (setup.plan.sound_rules.keys(), setup.plan.species_rules) == ({"chainsaw", "gunshot"}, {})
    assert re.match("species are left out: .*checksum", setup.problems[0])
    write_config(tmp_path, **sections, detect={"gunshot": {"threshold": 0.777}})
    reloaded = Setup.prepare(load_node_config(path), setup)
    assert (reloaded.thresholds["gunshot"], reloaded.plan.models.sounds) == (0.777, setup.plan.models.sounds)
    write_config(tmp_path, species={"bundle": "misspelt"})
    with pytest.raises(InputError, match="misspelt"):
        boot(service=False)


def test_the_service_replaces_a_damaged_sounds_bundle_and_leaves_out_a_damaged_large_model(boot, tmp_path):
    (tmp_path / "large.tflite").write_bytes(b"junk")
    (tmp_path / "labels.txt").write_text("Ara macao_Scarlet Macaw\n")
    write_config(
        tmp_path,
        sounds={"bundle": damaged_copy("sounds", tmp_path)},
        species={"second_opinion": {"model": "large.tflite", "labels": "labels.txt"}},
        detect={"Ara macao": {"threshold": 0.5}},
    )
    with pytest.raises(InputError, match="checksum"):
        boot(service=False)
    setup = boot()
    assert setup.plan.models.sounds_bundle.path == shipped("sounds")
    assert "Parus major" in setup.plan.species_rules
    assert [problem.partition(":")[0] for problem in setup.problems] == [
        "the shipped sounds bundle is used instead",
        "the large species model is left out",
    ]


def test_a_state_folder_that_is_a_file_is_named_at_once(boot, tmp_path):
    write_config(tmp_path)
    boot()
    for state_dir, cause in (("password", "is a file"), ("password/state", "Not a directory")):
        write_config(tmp_path, node={"state_dir": state_dir})
        with pytest.raises(InputError, match=f"node.state_dir .*{cause}"):
            boot()
