"""One labelled stretch of audio: what every dataset reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from edge.audio.files import load
from edge.audio.samples import RATE_HZ, Samples
from edge.errors import InputError

TRAIN = "train"
TEST = "test"

# A label file marks hundreds of stretches in one recording, which is then decoded only once.
_load_marked = lru_cache(maxsize=1)(load)


@dataclass(frozen=True)
class Clip:
    """A file, or its part from `start_s` to `end_s` (None: to the end), with one label.

    Clips of one `group` share a source, such as a recording or a recorder, and are never put on
    both sides of a split. `extra` holds the dataset's other columns under snake_case names.
    """

    path: Path
    label: str
    group: str
    split: str = TRAIN
    start_s: float = 0.0
    end_s: float | None = None
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)

    def load(self) -> Samples:
        """The audio as the node would hear it: mono, DC-free, at RATE_HZ."""
        if not self.start_s and self.end_s is None:
            return load(self.path)
        end = None if self.end_s is None else round(self.end_s * RATE_HZ)
        samples = _load_marked(self.path)[round(self.start_s * RATE_HZ) : end]
        if not len(samples):
            raise InputError(f"{self.path} has no audio from {self.start_s:g} s; check the times")
        return samples.copy()
