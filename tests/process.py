"""forest-edge as users run it: a process with a YAML file."""

import json
import os
import signal
import subprocess
import sys

import yaml

from tests.broker import wait_for

COMMAND = [sys.executable, "-m", "edge"]


def cli(*arguments, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | (env or {}),
        **options,
    )


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_config(folder, **sections):
    sections["node"] = {"id": "ridge", "state_dir": "state"} | sections.get("node", {})
    path = folder / "node.yaml"
    path.write_text(yaml.safe_dump(sections))
    return path


class NodeProcess:
    def __init__(self, config, *arguments, env=None, command=COMMAND):
        self.config = config
        self._out, self._err = config.with_suffix(".out"), config.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*command, "run", "-c", config, "--format", "jsonl", *arguments],
                stdout=out,
                stderr=err,
                stdin=subprocess.DEVNULL,
                env=os.environ | {"XDG_STATE_HOME": str(config.parent / "xdg")} | (env or {}),
            )

    @property
    def printed(self):
        return json_lines(self._out.read_text())

    @property
    def log(self):
        return self._err.read_text()

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log or self.process.poll() is not None, what=text)
        assert text in self.log

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)
