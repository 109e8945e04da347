"""Clips, as the streaming listener hears them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.detectors.evidence import Evidence, Listener
from edge.models.runner import Floats
from edge.system.workers import on_all_cores


@dataclass(frozen=True)
class Heard:
    clip: Clip
    seconds: float
    evidence: Sequence[Evidence]

    @cached_property
    def logits(self) -> Floats:
        """Shape (windows, labels)."""
        return np.array([each.logits for each in self.evidence])

    @cached_property
    def scores(self) -> Floats:
        """The highest logit of each label, as `analyze --scores` gives."""
        return np.asarray(self.logits.max(axis=0))

    @property
    def likeliest(self) -> int:
        """The label with the highest mean confidence."""
        return int(np.tanh(self.logits.astype(float) / 2).mean(axis=0).argmax())


def hear(listener: Listener, clips: Sequence[Clip]) -> list[Heard]:
    """Each clip is a stream of its own."""

    def hear_one(clip: Clip) -> Heard:
        samples = clip.load()
        return Heard(clip, len(samples) / RATE_HZ, listener.push(samples) + listener.flush())

    return on_all_cores(hear_one, clips, "Listening")
