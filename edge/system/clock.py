"""Wall time, and whether to believe it."""

import ctypes
import time
from datetime import UTC, datetime
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_TIME_ERROR = 5


def boot_s() -> float:
    """Seconds since boot. It never jumps, and it means the same in every process."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def kernel_is_synced() -> bool:
    """Whether NTP or GPS disciplines the system clock (adjtimex(2), read only)."""
    result: int = _LIBC.adjtimex(ctypes.create_string_buffer(512))
    return 0 <= result < _TIME_ERROR


class Clock:
    """The daemon counts in seconds since boot, so setting the clock disturbs no timer."""

    def __init__(self, trusted: bool, error_ms: float | None = None) -> None:
        self.trusted = trusted
        self.stated_error_ms = self.error_ms = error_ms
        self.boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._was_synced = False

    @property
    def synced(self) -> bool:
        # The kernel withdraws its word after some hours offline, but a crystal drifts only seconds a day.
        self._was_synced = self._was_synced or kernel_is_synced()
        return self._was_synced or self.trusted

    @property
    def state(self) -> str:
        return "synced" if self.synced else "unsynced"

    def time_of(self, since_boot_s: float) -> datetime:
        return datetime.fromtimestamp(max(0, time.time() - boot_s() + since_boot_s), UTC)
