"""A state folder that belongs to someone else, as after one run with sudo."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from edge.node.state_dir import claimed
from edge.station.database import Database, sole_use
from edge.station.repair import repair
from edge.system.errors import InputError

NOBODY = 65534


@contextmanager
def unprivileged():
    """Root may write anywhere."""
    before = os.getresuid()
    if os.geteuid() == 0:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(*before)


@pytest.fixture
def folder():
    """Unlike `tmp_path`, every user can reach it."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def start_station(folder):
    with sole_use(folder):
        Database(folder, repair).close()


def start_node(folder):
    with claimed(folder):
        pass


@pytest.mark.parametrize("start", [start_node, start_station])
@pytest.mark.parametrize("state", ["empty", "used", "not yet made"])
def test_a_state_folder_that_cannot_be_written_is_named_at_once(folder, start, state):
    if state == "used":
        start(folder)
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    with unprivileged(), pytest.raises(InputError, match=rf"{folder}.*(denied|write|written)"):
        start(folder / "state" if state == "not yet made" else folder)
