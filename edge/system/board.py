"""Readings from the board."""

import contextlib
import shutil
from pathlib import Path

LOW_DISK_MB = 100


def disk_free_mb(folder: Path) -> int | None:
    with contextlib.suppress(OSError):
        return shutil.disk_usage(folder).free // 1_000_000
    return None


def temperature_c() -> float | None:
    with contextlib.suppress(OSError, ValueError):
        return round(int(Path("/sys/class/thermal/thermal_zone0/temp").read_text()) / 1000, 1)
    return None
