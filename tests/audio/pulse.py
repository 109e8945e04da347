"""A real PortAudio input with no sound card: PulseAudio's null sink, heard through ALSA."""

import os
import subprocess
import tempfile
from pathlib import Path

from tests.broker import wait_for


class Pulse:
    def __init__(self):
        # Not pytest's folder, whose path can be too long for a socket.
        self._folder = tempfile.TemporaryDirectory()
        self._socket = Path(self._folder.name, "s")
        self._server = None
        self._latency = []
        self.env = {
            "HOME": self._folder.name,
            "XDG_RUNTIME_DIR": self._folder.name,
            "PULSE_SERVER": f"unix:{self._socket}",
        }

    def plug_in(self, prompt=True):
        """A prompt input wakes its reader every 50 ms. Otherwise it wakes it each period, as a card does."""
        self._socket.unlink(missing_ok=True)
        # The sink makes two blocks at each wake-up. This latency gives it blocks of 0.5 s, and not of 1 s.
        self._latency = [] if prompt else ["--latency-msec=1040", "--process-time-msec=20"]
        self._server = subprocess.Popen(
            [
                *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"),
                *("-L", f"module-null-sink sink_name=forest rate=48000 channels=1 norewinds={prompt:d}"),
                *("-L", f"module-native-protocol-unix socket={self._socket} auth-anonymous=1"),
            ],
            env=os.environ | self.env,
            stderr=subprocess.DEVNULL,
        )
        wait_for(self._socket.exists, what="PulseAudio")

    def play(self, path):
        return subprocess.Popen(["paplay", "-d", "forest", *self._latency, path], env=os.environ | self.env)

    def unplug(self):
        if self._server:
            self._server.kill()
            self._server.wait()
            self._server = None

    def close(self):
        self.unplug()
        self._folder.cleanup()
