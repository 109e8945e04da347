"""How much a thin link may carry."""

import contextlib
import math
import time
from pathlib import Path
from typing import Annotated

from pydantic import Field

from edge.system.settings import Section
from edge.system.storage import write_atomically

# MQTT, TLS and TCP/IP headers of a message, and of its acknowledgements.
_MESSAGE_OVERHEAD_BYTES = 210
PING_BYTES = 200
CONNECT_BYTES = 5_000

_DAY_S = 86_400
_SAVE_EVERY_S = 600


def size_of(topic: str, payload: bytes) -> int:
    """What a message costs on the link."""
    return len(topic) + len(payload) + _MESSAGE_OVERHEAD_BYTES


class LinkSettings(Section):
    daily_kb: Annotated[float, Field(ge=1)] | None = None
    digest_s: Annotated[float, Field(ge=0, le=_DAY_S)] | None = None
    compact: bool = False
    possible_per_hour: Annotated[int, Field(ge=0, le=3600)] = 30
    """The most messages about possible threats, which is also the longest burst of them."""

    @property
    def digest_every_s(self) -> float:
        """0 sends each alert at once. A link with a budget gets hourly digests unless told otherwise."""
        if self.digest_s is None:
            return 3600 if self.daily_kb else 0
        return self.digest_s


class RateLimit:
    """A token bucket: `burst` at once, and then one every `every_s`."""

    def __init__(self, burst: int, every_s: float) -> None:
        self._burst, self._every_s = burst, every_s
        self._full_at = -math.inf

    @property
    def allowed(self) -> int:
        return self._burst - math.ceil(max(0, self._full_at - time.monotonic()) / self._every_s)

    @property
    def next_at(self) -> float:
        """When, on the monotonic clock, one is allowed."""
        return self._full_at - (self._burst - 1) * self._every_s

    def spend(self) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + self._every_s


class Budget:
    """Counts bytes by UTC day. With a limit the count is saved, so that restarts do not refill it."""

    def __init__(self, daily_kb: float | None, file: Path) -> None:
        self.daily_kb = daily_kb
        self._file = file
        self._saved_at = time.monotonic()
        self._day, self._spent = 0, 0
        with contextlib.suppress(OSError, ValueError):
            self._day, self._spent = map(int, file.read_text().split())

    @property
    def spent(self) -> int:
        return self._spent if self._day == time.time() // _DAY_S else 0

    def allows(self, size: int) -> bool:
        return self.daily_kb is None or self.spent + size <= self.daily_kb * 1000

    def spend(self, size: int) -> None:
        self._day, self._spent = int(time.time() // _DAY_S), self.spent + size
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        self._saved_at = time.monotonic()
        if self.daily_kb:
            with contextlib.suppress(OSError):
                write_atomically(self._file, f"{self._day} {self._spent}\n".encode())
