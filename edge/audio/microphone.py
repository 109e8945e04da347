"""A microphone that looks after itself: it starts the capture process, watches it and replaces it."""

import json
import logging
import os
import select
import subprocess
import sys
import time
from collections import deque

import numpy as np

from edge.audio.ring import Ring
from edge.audio.source import CHUNK_S, Chunk, Moment, SourceState

log = logging.getLogger(__name__)

_STALL_S = 3.0
_OPEN_S = 20.0
# Looking for the device costs a process start, so a long absence is checked less often.
_RETRY_S = (0.5, 1, 2, 2, 2, 3, 3, 3, *[5] * 20, 30)


class _Capture:
    """One capture process and its ring."""

    def __init__(self, device: str | None) -> None:
        self.memory = os.memfd_create("forest-edge-ring")
        self.ring: Ring | None = None
        self.next_index: int | None = None
        self.deadline = time.monotonic() + _OPEN_S
        self._unfinished = b""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "edge.audio.capture", str(self.memory), str(CHUNK_S), device or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[self.memory],
            bufsize=0,
        )

    def lines(self, timeout_s: float) -> list[bytes]:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], timeout_s)[0]:
            return []
        text = self._process.stdout.read(65_536)
        if not text:
            return [b'{"error": "the capture process ended"}']
        *lines, self._unfinished = (self._unfinished + text).split(b"\n")
        return lines

    def close(self) -> None:
        self._process.kill()
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            pipe.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            log.warning("the capture process is stuck in the sound driver")
        os.close(self.memory)


class Microphone:
    live = True
    finished = False

    def __init__(self, device: str | None) -> None:
        self.device = device
        self.state = SourceState("starting")
        self._capture: _Capture | None = None
        self._blocks: deque[tuple[int, bool, float]] = deque()
        self._error: str | None = None
        self._failures = 0
        self._retry_at = 0.0

    def read(self) -> Chunk | None:
        if self._capture is None:
            wait_s = self._retry_at - time.monotonic()
            if wait_s > 0:
                time.sleep(min(wait_s, 1))
                return None
            self.state.restarts += self._failures > 0
            if self.state.state == "off":
                self.state.state = "starting"
            self._capture = _Capture(self.device)
        capture = self._capture
        if self._error is None:
            for line in capture.lines(0 if self._blocks else 1.5 * CHUNK_S):
                self._take(capture, line)
        if chunk := self._next_chunk(capture):
            return chunk
        if self._error:
            self._fail("missing", self._error)
        elif time.monotonic() > capture.deadline:
            self._fail("stalled", "it stopped delivering audio")
        return None

    def close(self) -> None:
        if self._capture:
            self._capture.close()
        self._capture = self._error = None
        self._blocks.clear()
        self.state.state = "off"

    def _take(self, capture: _Capture, line: bytes) -> None:
        capture.deadline = time.monotonic() + _STALL_S
        if line[:1].isdigit():
            index, overflowed, at = line.split()
            self._blocks.append((int(index), overflowed == b"1", float(at)))
            return
        match json.loads(line):
            case "flowing":
                log.info("listening to %s at %d Hz", self.state.name, self.state.rate_hz)
                self.state.state, self.state.problem = "ok", None
            case {"error": error}:
                self._error = self._error or error
            case {"name": name, "rate_hz": rate_hz, "channels": channels, "block_bytes": block_bytes}:
                self.state.name, self.state.rate_hz, self.state.channels = name, rate_hz, channels
                capture.ring = Ring(capture.memory, block_bytes)

    def _next_chunk(self, capture: _Capture) -> Chunk | None:
        state = self.state
        while self._blocks:
            assert capture.ring and state.rate_hz and state.channels
            index, overflowed, at = self._blocks.popleft()
            state.overflows += overflowed
            if (block := capture.ring.read(index)) is None:
                # Lapped. Going on from the oldest block would lose one at every step, so catch up.
                while len(self._blocks) > 2:
                    self._blocks.popleft()
                continue
            self._failures = 0
            expected, capture.next_index = capture.next_index, index + 1
            return Chunk(
                np.frombuffer(block, np.float32).reshape(-1, state.channels),
                state.rate_hz,
                Moment(at),
                spliced=overflowed or index != expected,
                dropped_s=(index - (expected or 0)) * CHUNK_S,
                lag_s=len(self._blocks) * CHUNK_S,
            )
        return None

    def _fail(self, state: str, cause: str) -> None:
        self.close()
        self.state.state, self.state.problem = state, f"microphone: {cause}"
        self._retry_at = time.monotonic() + _RETRY_S[min(self._failures, len(_RETRY_S) - 1)]
        self._failures += 1
