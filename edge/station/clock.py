"""The station counts time in milliseconds since 1970."""

import time
from datetime import UTC, datetime, timedelta

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS

_EPOCH = datetime.fromtimestamp(0, UTC)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def from_ms(time_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=time_ms)


def believable_ms(claimed: datetime | None, clock: str | None, arrival_ms: int) -> int:
    """When something happened: by the node's clock if that is synced, and never later than it arrived."""
    return min(to_ms(claimed), arrival_ms) if claimed and clock == "synced" else arrival_ms
