"""A real node's faults, as the station shows them."""

import contextlib
import sys
from datetime import UTC, datetime, timedelta

import pytest
import soundfile

from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from tests.broker import wait_for
from tests.process import NodeProcess, write_config
from tests.samples import noise

# The node's clock is ahead by the seconds in a file. Its kernel vouches for it all the same.
WRONG_CLOCK = """
import pathlib, time
real = time.time
time.time = lambda: real() + float(pathlib.Path({!r}).read_text())
from edge.cli.main import main; main()
"""


@contextlib.contextmanager
def playing(pulse, path, samples):
    soundfile.write(path, samples, RATE_HZ)
    with pulse.play(path) as player:
        try:
            yield
        finally:
            player.kill()


def shown(room, holds):
    """The node's row of the overview, once something holds of it."""
    return wait_for(lambda: [node for node in room.get("overview")["nodes"] if holds(node)])[0]


def test_an_unplugged_microphone_asks_for_a_visit_and_a_replugged_one_hears_the_next_shot(
    told, broker, pulse, start_node, scene, tmp_path
):
    room = told.room
    pulse.plug_in()
    with room.linked(broker):
        with playing(pulse, tmp_path / "air.wav", noise(120)):
            node = start_node(env=pulse.env, audio={"device": "pulse"}, mqtt=broker.mqtt)
            shown(room, lambda node: node["condition"] == "listening")
            pulse.unplug()
        [visit] = shown(room, lambda node: node["condition"] == "deaf")["visits"]
        assert "microphone" in visit["why"]
        assert "microphone" in visit["bring"]

        pulse.plug_in()
        with playing(pulse, tmp_path / "air.wav", noise(120)):
            assert shown(room, lambda node: node["condition"] == "listening")["visits"] == []
            with playing(pulse, tmp_path / "shot.wav", load(scene, 15, 23)):
                [event] = wait_for(room.threats, what="the shot")
        assert event["kind"] == "gunshot"
        assert room.get("node", id="ridge")["status"]["microphone"]["restarts"] >= 1
    assert node.process.poll() is None
    assert [notice["kind"] for notice in told() if notice["type"] == "threat"] == ["gunshot"]


def test_a_drifting_clock_is_shown_and_neither_hides_a_shot_nor_dates_it_in_the_future(
    told, broker, pulse, scene, tmp_path
):
    room, error = told.room, tmp_path / "error"

    def set_error(seconds):
        error.with_suffix(".new").write_text(str(seconds))
        error.with_suffix(".new").rename(error)

    set_error(0)
    pulse.plug_in()
    settings = {"node": {"trust_clock": True, "status_interval_s": 1}, "audio": {"device": "pulse"}}
    command = [sys.executable, "-c", WRONG_CLOCK.format(str(error))]
    with room.linked(broker), playing(pulse, tmp_path / "air.wav", noise(200)):
        node = NodeProcess(
            write_config(tmp_path, mqtt=broker.mqtt, **settings), env=pulse.env, command=command
        )
        try:
            for error_s in (0, -40, -3 * 86_400, 600):
                set_error(error_s)
                expected = pytest.approx(1000 * error_s, abs=5000)
                shown(
                    room,
                    lambda row, ms=expected: (row["condition"], row["clock_offset_ms"]) == ("listening", ms),
                )
            with playing(pulse, tmp_path / "shot.wav", load(scene, 15, 23)):
                wait_for(room.threats, what="the shot")
        finally:
            node.stop()
    [notice] = [notice for notice in told() if notice["type"] == "threat"]
    assert timedelta(0) <= datetime.now(UTC) - datetime.fromisoformat(notice["time"]) < timedelta(minutes=2)
