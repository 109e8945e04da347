"""A real node process to measure, with default settings and a real broker."""

import contextlib
import socket
import tempfile
import time
from pathlib import Path

import psutil

from tests.audio.pulse import Pulse
from tests.broker import Broker, Inbox
from tests.process import COMMAND, NodeProcess, write_config


@contextlib.contextmanager
def scratch_broker():
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder)).start("allow_anonymous true\nmax_queued_messages 0")
        try:
            yield broker
        finally:
            broker.stop()


class MeasuredNode(NodeProcess):
    """Returns from its constructor when the node says that it is ready."""

    def __init__(self, folder, *arguments, env=None, command=COMMAND, **sections):
        folder.mkdir(exist_ok=True)
        self._systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._systemd.bind("")
        self._systemd.settimeout(2)
        env = {"NOTIFY_SOCKET": "@" + self._systemd.getsockname()[1:].decode()} | (env or {})
        self.began = time.monotonic()
        super().__init__(write_config(folder, **sections), *arguments, env=env, command=command)
        self.main = psutil.Process(self.process.pid)
        self.wait_until("READY=1")

    def wait_until(self, notice):
        while True:
            try:
                if self._systemd.recv(9999).decode().startswith(notice):
                    return
            except TimeoutError:
                assert self.process.poll() is None, self.log

    @property
    def family(self):
        return [self.main, *self.main.children(recursive=True)]

    @property
    def cpu_s(self):
        """Of every thread of every process, to the nanosecond."""
        stats = [stat for each in self.family for stat in Path(f"/proc/{each.pid}/task").glob("*/schedstat")]
        return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9


@contextlib.contextmanager
def live_node(broker, prompt=True, **options):
    """A node listening to a real PortAudio input, what plays into that, and what the broker relays."""
    with contextlib.closing(Pulse()) as pulse, contextlib.closing(Inbox(broker.port)) as inbox:
        pulse.plug_in(prompt)
        node = MeasuredNode(
            broker.folder / "live", env=pulse.env, mqtt=broker.mqtt, audio={"device": "pulse"}, **options
        )
        try:
            yield node, pulse, inbox
        finally:
            node.stop()
