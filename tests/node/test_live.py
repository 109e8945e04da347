"""From a real PortAudio input to a real Mosquitto."""

import csv

import numpy as np
import psutil
import pytest
import soundfile

from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from tests.broker import wait_for


@pytest.fixture
def node(pulse, broker, inbox, start_node):
    pulse.plug_in()
    node = start_node(env=pulse.env, audio={"device": "pulse"}, mqtt=broker.mqtt)
    inbox.wait("status", state="listening")
    return node


def test_a_shot_at_the_microphone_reaches_the_broker_through_a_reload(node, pulse, inbox, scene, tmp_path):
    soundfile.write(tmp_path / "shot.wav", load(scene, 12, 22), RATE_HZ)
    with pulse.play(tmp_path / "shot.wav"):
        node.reload()
        alert = inbox.wait("forest/ridge/alert/gunshot", phase="start")
    assert alert in node.printed
    assert (alert["node"], alert["label"]) == ("ridge", "gunshot")
    assert "settings reloaded" in node.log

    assert node.stop() == 0
    inbox.wait("alert/gunshot", phase="end", incident=alert["incident"])
    goodbye = inbox.wait("status", state="stopped", online=False, backlog=0)
    assert goodbye["analysed_s"] > 5
    assert (goodbye["microphone"]["restarts"], goodbye["microphone"]["overflows"]) == (0, 0)


def test_a_killed_node_leaves_its_will_and_no_capture_process(node, inbox):
    [capture] = psutil.Process(node.process.pid).children()
    node.process.kill()
    assert inbox.wait("status", state="lost")["online"] is False
    wait_for(lambda: not capture.is_running() or capture.status() == psutil.STATUS_ZOMBIE)


def test_a_missing_or_silent_microphone_is_deaf_and_no_reason_to_exit(pulse, broker, inbox, start_node):
    node = start_node(env=pulse.env, audio={"device": "pulse"}, mqtt=broker.mqtt)
    assert inbox.wait("status", state="deaf")["microphone"]["state"] == "missing"
    pulse.plug_in()
    inbox.wait("status", state="listening")
    flat = inbox.wait("status", lambda status: status["microphone"]["state"] == "flat", state="deaf")
    assert flat["lost_s"] > 0
    assert node.process.poll() is None


def real_recordings(data, kind):
    """Three test recordings of the kind, since the models miss some."""
    if kind != "species":
        return [load(path) for path in sorted((data / "scenes" / kind).glob("near-*"))[:3]]
    with (data / "birds/manifest.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    return [
        load(data / "birds" / row["path"], 0, 15) for row in rows if row["label"] == "Cisticola juncidis"
    ][:3]


@pytest.mark.parametrize("kind", ["chainsaw", "gunshot", "species"])
def test_real_recordings_at_the_microphone_raise_their_alert(shared_data, node, pulse, inbox, tmp_path, kind):
    soundfile.write(tmp_path / "real.wav", np.concatenate(real_recordings(shared_data, kind)), RATE_HZ)
    with pulse.play(tmp_path / "real.wav") as player:
        alert = inbox.wait(f"alert/{kind}", label="Cisticola juncidis" if kind == "species" else kind)
        player.kill()
    assert alert["phase"] == "start"
    assert ("hmm_score" in alert) == (kind == "species")
