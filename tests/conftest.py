import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.broker import Broker, Inbox

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real recordings in ../shared/data")
    return folder


@pytest.fixture
def idle_broker(tmp_path):
    """A Mosquitto that the test starts itself."""
    broker = Broker(tmp_path / "broker")
    yield broker
    broker.stop(kill=True)


@pytest.fixture
def broker(idle_broker):
    return idle_broker.start()


@pytest.fixture
def inbox(broker):
    inbox = Inbox(broker.port)
    yield inbox
    inbox.close()
