"""A real file system that can fill up or turn read-only: a tmpfs in a mount namespace of its own."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]
"""A `Card` works only in a process that was started through this."""


class Card:
    def __init__(self, folder, size_mb=64):
        self.folder = Path(folder)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "card", folder], check=True)

    def wipe(self):
        for path in self.folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    @contextlib.contextmanager
    def full(self):
        with tempfile.TemporaryFile(dir=self.folder) as filler:
            if free := shutil.disk_usage(self.folder).free:
                os.posix_fallocate(filler.fileno(), 0, free)
            yield

    @contextlib.contextmanager
    def read_only(self):
        """No file may be open for writing."""
        subprocess.run(["mount", "-o", "remount,bind,ro", self.folder], check=True)
        try:
            yield
        finally:
            subprocess.run(["mount", "-o", "remount,bind,rw", self.folder], check=True)


def skip_without_mounts():
    if subprocess.run([*PRIVATE_MOUNTS, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small file system")


def on_a_card(body):
    """Makes a test of `body(card)`, which runs in a process of its own."""

    def test(tmp_path):
        skip_without_mounts()
        code = f"from {__name__} import Card; from {body.__module__} import {body.__name__} as test"
        code += f"; test.body(Card({str(tmp_path)!r}))"
        root = Path(__file__).parents[1]
        subprocess.run([*PRIVATE_MOUNTS, sys.executable, "-c", code], cwd=root, check=True, timeout=600)

    test.body = body
    return test
