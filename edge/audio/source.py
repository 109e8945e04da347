"""Audio as the daemon gets it, from a microphone or from files."""

from dataclasses import dataclass
from typing import Protocol

from edge.audio.samples import Frames

CHUNK_S = 1.0
"""What a microphone delivers at a time. Each wake-up starts on cold caches, so they are few."""


@dataclass(frozen=True, slots=True)
class Moment:
    seconds: float
    recorded: bool = False
    """Unix time from a recorder's own clock, where otherwise it is seconds since boot."""


@dataclass(frozen=True, slots=True)
class Chunk:
    frames: Frames
    rate_hz: int
    ended: Moment
    spliced: bool = False
    """It does not follow on from the last chunk."""
    dropped_s: float = 0
    lag_s: float = 0
    """How much more audio is already waiting."""


@dataclass
class SourceState:
    state: str
    name: str | None = None
    rate_hz: int | None = None
    channels: int | None = None
    overflows: int = 0
    restarts: int = 0
    problem: str | None = None


class Source(Protocol):
    state: SourceState
    live: bool
    finished: bool

    def read(self) -> Chunk | None:
        """The next chunk, or None after a second or so without one."""

    def close(self) -> None:
        """Let go of the device. The next `read` opens it again."""
