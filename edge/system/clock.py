"""Wall time, and how far to believe it."""

import ctypes
import math
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

UNKNOWN_ERROR_MS = 1000.0
"""For a clock that nothing keeps in step: a real-time clock's, or a recorder's."""

_LIBC = ctypes.CDLL(None)
_TIME_ERROR = 5
_PPS_IN_USE = 0x0104  # STA_PPSTIME and STA_PPSSIGNAL
# The kernel is not told that a path to a time server is slower one way. On a mobile link it is.
_NTP_ERROR_MS = 30.0
# Between corrections the kernel's bound grows at 500 ppm. A crystal in the weather wanders by about 10.
_WANDER_SHARE = 10 / 500
_ASK_EVERY_S = 60
_CHRONY_TIMEOUT_S = 0.3


class _Timex(ctypes.Structure):
    _fields_ = (
        ("modes", ctypes.c_uint),
        ("offset", ctypes.c_long),
        ("freq", ctypes.c_long),
        ("maxerror", ctypes.c_long),
        ("esterror", ctypes.c_long),
        ("status", ctypes.c_int),
        ("rest", ctypes.c_char * 512),
    )


def boot_s() -> float:
    """Seconds since boot. It never jumps, and it means the same in every process."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _kernel_discipline() -> _Timex | None:
    """None unless NTP or GPS disciplines the system clock (adjtimex(2), read only)."""
    timex = _Timex()
    return timex if 0 <= _LIBC.adjtimex(ctypes.byref(timex)) < _TIME_ERROR else None


def kernel_is_synced() -> bool:
    return _kernel_discipline() is not None


def kernel_error_ms() -> float | None:
    if (timex := _kernel_discipline()) is None:
        return None
    path_ms = 0 if timex.status & _PPS_IN_USE == _PPS_IN_USE else _NTP_ERROR_MS
    return math.hypot(timex.esterror / 1000, _WANDER_SHARE * timex.maxerror / 1000, path_ms)


def chrony_error_ms() -> float | None:
    """None if chrony is absent, slow to answer or has no source."""
    try:
        report = subprocess.check_output(
            ["chronyc", "-c", "-n", "tracking"],
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=_CHRONY_TIMEOUT_S,
        )
        *_, unslewed_s, _, _, _, _, _, delay_s, dispersion_s, _, leap = report.strip().split(",")
        # The true time is anywhere within the round trip to the reference clock.
        path_s = float(delay_s) / math.sqrt(12)
        error_s = math.hypot(float(unslewed_s), float(dispersion_s), path_s)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return None if leap == "Not synchronised" else 1000 * error_s


class Clock:
    """The daemon counts in seconds since boot, so setting the clock disturbs no timer."""

    def __init__(self, trusted: bool, error_ms: float | None = None) -> None:
        self.trusted = trusted
        self.stated_error_ms = error_ms
        self.boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._was_synced = False
        self._measured_error_ms = UNKNOWN_ERROR_MS
        self._measured_at = -math.inf

    @property
    def synced(self) -> bool:
        # The kernel withdraws its word after some hours offline, but a crystal drifts only seconds a day.
        self._was_synced = self._was_synced or kernel_is_synced()
        return self._was_synced or self.trusted

    @property
    def state(self) -> str:
        return "synced" if self.synced else "unsynced"

    @property
    def error_ms(self) -> float | None:
        """One standard deviation; None while unsynced."""
        if not self.synced:
            return None
        if self.stated_error_ms is not None:
            return self.stated_error_ms
        if boot_s() >= self._measured_at + _ASK_EVERY_S:
            self._measured_at = boot_s()
            self._measured_error_ms = chrony_error_ms() or kernel_error_ms() or UNKNOWN_ERROR_MS
        return self._measured_error_ms

    def time_of(self, since_boot_s: float) -> datetime:
        return datetime.fromtimestamp(max(0, time.time() - boot_s() + since_boot_s), UTC)
