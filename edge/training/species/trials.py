"""Held-out audio to calibrate on: the recordings, and scenes made of them that a node would meet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.audio.samples import RATE_HZ, Samples
from edge.datasets.clips import Clip
from edge.training.species.corpus import Corpus

Kind = Literal["bird", "scene", "other", "background"]

_MOST_SCENES = 48
_VISIT_S = 8
_AMBIENCE_S = 12


@dataclass(frozen=True)
class Trial:
    kind: Kind
    species: tuple[str, ...]
    samples: Samples
    dataset: int = 0
    """For `other`: which of the corpus's datasets it came from."""


def trials_of(validation: Corpus, load: Callable[[Clip], Samples], seed: int) -> Iterator[Trial]:
    """Without the scenes, the fusion would learn that a bird sings alone and without a pause."""
    birds, backgrounds = validation.birds, validation.backgrounds
    for clip in birds:
        yield Trial("bird", (clip.label,), load(clip))
    for dataset, clips in enumerate(validation.others):
        for clip in clips:
            yield Trial("other", (), load(clip), dataset)
    for clip in backgrounds:
        yield Trial("background", (), load(clip))
    rng = np.random.default_rng(seed)
    order = [birds[i] for i in rng.permutation(len(birds))]
    for first, second in list(zip(order[::2], order[1::2], strict=False))[:_MOST_SCENES]:
        one, two = _levelled(load(first)), _levelled(load(second))
        shared = min(len(one), len(two))
        yield Trial("scene", (first.label, second.label), one[:shared] + two[:shared])
        if backgrounds:
            visit = one[: _VISIT_S * RATE_HZ]
            ambience = _levelled(load(backgrounds[int(rng.integers(len(backgrounds)))]))
            scene = np.resize(ambience, 2 * _AMBIENCE_S * RATE_HZ + len(visit)) * np.float32(0.2)
            scene[_AMBIENCE_S * RATE_HZ :][: len(visit)] += visit
            yield Trial("scene", (first.label,), scene)


def _levelled(samples: Samples) -> Samples:
    return np.asarray(samples / (samples.std() + 1e-20), np.float32)
