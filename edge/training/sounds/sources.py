"""The sounds that training mixes: recordings in pieces, and synthesised ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.audio import synthetic
from edge.audio.samples import RATE_HZ, Samples
from edge.datasets.clips import Clip
from edge.datasets.taxonomy import BACKGROUND
from edge.system.errors import InputError
from edge.system.progress import track
from edge.training.corpus import Corpus
from edge.training.sounds import decoys

MAX_HOURS = 30
FIELD = "field"
"""The role of a dataset from fixed recorders, whose sounds come with their own distance and noise floor."""
RELABELLED = "as "
"""Followed by a label, the role of a dataset whose clips all take that label."""
FAULT = "(fault)"
DECOY = "(decoy)"
TRANSIENT = "(transient)"
HARD = "(hard negative)"

_PIECE = 10 * RATE_HZ


@dataclass(frozen=True, eq=False)
class Recorded:
    """A piece of a clip, or a sound that `make` synthesises afresh each time."""

    label: str
    group: str
    make: Callable[[Generator], Samples]
    field: bool = False
    synthetic: bool = False
    clip: Clip | None = None

    def samples(self) -> Samples:
        """The same each time."""
        return self.make(np.random.default_rng(0))


def replay(samples: Samples) -> Callable[[Generator], Samples]:
    """Holds the samples in 16 bits."""
    return partial(_widen, np.rint(samples / np.abs(samples).max() * 32767).astype(np.int16))


def _widen(stored: NDArray[np.int16], _: Generator) -> Samples:
    return stored * np.float32(2**-16)


def read_pieces(corpus: Corpus) -> list[Recorded]:
    """The clips in pieces of about ten seconds. A foreground's near-silent pieces are left out."""
    pieces, hours = [], 0.0
    # A lasting sound has no onset to find and no lull to go on with, so it is mixed as a close one is.
    field = {clip for clip in corpus.clips(FIELD) if clip.label in ("gunshot", BACKGROUND)}
    for clip in track(corpus.clips(), "Reading audio"):
        samples = clip.load()
        hours += len(samples) / RATE_HZ / 3600
        if hours > MAX_HOURS:
            raise InputError(f"training holds its audio in memory, {MAX_HOURS} hours at most; give it less")
        least = 0 if clip.label == BACKGROUND else (0.5 if clip in field else 0.1) * np.abs(samples).max()
        pieces += [
            Recorded(clip.label, clip.group, replay(piece), clip in field, clip=clip)
            for piece in np.array_split(samples, max(1, round(len(samples) / _PIECE)))
            if np.abs(piece).max() > least
        ]
    if silent := set(corpus.labels()) - {piece.label for piece in pieces}:
        raise InputError(
            f"every training clip of {', '.join(sorted(silent))} is digital silence; replace them"
        )
    return pieces


def pieces_of(corpus: Corpus, pieces: Iterable[Recorded]) -> list[Recorded]:
    clips = set(corpus.clips())
    return [piece for piece in pieces if piece.clip in clips]


def synthesised(labels: Sequence[str]) -> Iterator[Recorded]:
    """Noise, faults and decoys, and modelled threats for those among the labels."""
    makers: list[tuple[str, Callable[[Generator], Samples]]] = [
        (BACKGROUND, decoys.noise),
        *((FAULT, make) for make in decoys.FAULTS),
        *((DECOY, make) for make in decoys.LOOK_ALIKES),
    ]
    if "chainsaw" in labels:
        makers.append(("chainsaw", partial(synthetic.chainsaw, 5)))
    if "gunshot" in labels:
        makers.append(("gunshot", synthetic.gunshot))
        makers += [(TRANSIENT, make) for make in decoys.TRANSIENTS]
    for label, make in makers:
        yield from (Recorded(label, f"synthetic {index}", make, synthetic=True) for index in range(24))
