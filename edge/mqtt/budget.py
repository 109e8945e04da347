"""The daily byte budget of a thin link."""

import contextlib
import time
from pathlib import Path
from typing import Annotated

from pydantic import Field

from edge.system.settings import Section
from edge.system.storage import write_atomically

# MQTT, TLS and TCP/IP headers of a message, and of its acknowledgements.
MESSAGE_OVERHEAD_BYTES = 210
PING_BYTES = 200
CONNECT_BYTES = 5_000

_DAY_S = 86_400
_SAVE_EVERY_S = 600


class LinkSettings(Section):
    daily_kb: Annotated[float, Field(ge=1)] | None = None
    digest_s: Annotated[float, Field(ge=0, le=_DAY_S)] | None = None
    compact: bool = False

    @property
    def digest_every_s(self) -> float:
        """0 sends each alert at once. A link with a budget gets hourly digests unless told otherwise."""
        if self.digest_s is None:
            return 3600 if self.daily_kb else 0
        return self.digest_s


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
