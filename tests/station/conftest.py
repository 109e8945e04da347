from functools import partial

import numpy as np
import pytest
import soundfile

from tests.station.harness import Endpoint, Room, StationProcess


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def make_room(tmp_path):
    rooms = []

    def make(**settings):
        rooms.append(Room(tmp_path / "station", **settings))
        return rooms[-1]

    yield make
    for room in rooms:
        room.close()


@pytest.fixture
def room(make_room):
    return make_room()


@pytest.fixture
def make_station(tmp_path):
    stations = []

    def make(broker, **settings):
        stations.append(StationProcess(tmp_path, broker, **settings))
        return stations[-1]

    yield make
    for station in stations:
        station.kill()


@pytest.fixture
def make_endpoint():
    endpoints = []

    def make(*respond):
        endpoints.append(Endpoint(*respond))
        return endpoints[-1]

    yield make
    for endpoint in endpoints:
        endpoint.close()


@pytest.fixture
def start_real_node(start_node, broker, scene, tmp_path):
    """A node process that hears the scene's shot, then quiet forest for as long as a test may need it."""
    samples, rate_hz = soundfile.read(scene, dtype="int16")
    shot, quiet = samples[15 * rate_hz : 23 * rate_hz], samples[14 * rate_hz : 17 * rate_hz]
    soundfile.write(tmp_path / "shot.wav", np.concatenate([shot, *[quiet] * 60]), rate_hz)
    detect = {"gunshot": {"threshold": 0.5}}
    return partial(start_node, "--input", tmp_path / "shot.wav", mqtt=broker.mqtt, detect=detect)


@pytest.fixture
def told(make_room, make_endpoint):
    """`told.room` forwards to a webhook. Calling it gives the notices since the last call, after a wait."""
    hook = make_endpoint()

    def told(after_ms=0):
        told.room.wait(after_ms)
        told.room.deliver()
        return [hook.taken.pop(0) for _ in list(hook.taken)]

    told.room, told.hook = make_room(forward={"webhook": hook.url}), hook
    return told
