"""One labelled stretch of audio: what every dataset reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edge.audio.files import load
from edge.audio.samples import Samples

TRAIN = "train"
TEST = "test"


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
        return load(self.path, self.start_s, self.end_s)
