"""A scratch root, and stand-ins for the commands that would change this machine."""

import os
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]


class Scratch:
    def __init__(self, folder):
        self.root, self._bin, self._log = folder / "root", folder / "bin", folder / "calls"
        self.root.mkdir()
        self._bin.mkdir()
        self._log.touch()
        for name in ("systemctl", "systemd-run", "journalctl", "chown", "useradd", "apt-get"):
            self.stand_in(name)

    def stand_in(self, name, script=""):
        """A command that notes its arguments, then runs `script`."""
        path = self._bin / name
        path.write_text(f'#!/bin/bash\necho "{name} $*" >>"{self._log}"\n{script}\n')
        path.chmod(0o755)
        return path

    def calls(self, name):
        lines = self._log.read_text().splitlines()
        return [line.removeprefix(f"{name} ") for line in lines if line.startswith(f"{name} ")]

    def forget_calls(self):
        self._log.write_text("")

    def run(self, script, *arguments, status=0, **variables):
        """Everything that the script printed."""
        done = subprocess.run(
            # A shell cannot trap a signal that was ignored when it started, as SIGHUP is under nohup.
            ["env", "--default-signal", "bash", REPO / script, *arguments],
            env=os.environ
            | {"FOREST_EDGE_ROOT": str(self.root), "PATH": f"{self._bin}:{os.environ['PATH']}"}
            | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done.stdout
