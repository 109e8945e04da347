"""The recordings that a species bundle is built from."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from edge.audio.files import recordings_under
from edge.datasets.clips import Clip
from edge.datasets.read import read_dataset
from edge.datasets.splits import for_training, hold_out
from edge.models.bundle import LONGEST_LABEL, label_key
from edge.system.errors import InputError

log = logging.getLogger(__name__)

_MOST_SPECIES = 1000
# Labels that people give to what is no species, as BirdNET's training folders do.
_NO_SPECIES = {"noise", "background", "silence", "other", "unknown"}
_WITH_COMMON_NAME = re.compile(r"([A-Z][a-z]+ [a-z]+)_(.+)")


@dataclass(frozen=True)
class Corpus:
    birds: Sequence[Clip]
    others: Sequence[Sequence[Clip]] = ()
    """Datasets of sounds that must raise no alert. Each weighs the same, whatever its size."""
    backgrounds: Sequence[Clip] = ()
    """Ambience without the species, to mix under them."""

    @property
    def species(self) -> tuple[str, ...]:
        return tuple(sorted({clip.label for clip in self.birds}))

    @property
    def negatives(self) -> list[Clip]:
        return [*(clip for clips in self.others for clip in clips), *self.backgrounds]

    @property
    def clips(self) -> list[Clip]:
        return [*self.birds, *self.negatives]

    @property
    def common_names(self) -> dict[str, str]:
        names = {
            clip.label: clip.extra["common_name"] for clip in self.birds if clip.extra.get("common_name")
        }
        return dict(sorted(names.items()))

    def spelt_as(self, labels: Iterable[str]) -> Self:
        """Respell species that differ from one of `labels` only as `parus_major` does from `Parus major`."""
        spellings = {label_key(label): label for label in reversed(list(labels))}
        return replace(
            self, birds=[replace(c, label=spellings.get(label_key(c.label), c.label)) for c in self.birds]
        )

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """(fit, validation), by group. Strangers are held out whole, as a node meets unheard ones."""
        birds = hold_out(self.birds, share, seed)
        backgrounds = hold_out(self.backgrounds, share, seed)
        strangers = [replace(clip, label=str(i)) for i, clips in enumerate(self.others) for clip in clips]
        held = {clip.group for clip in hold_out(strangers, share, seed)[1]}
        fit, validation = (
            replace(
                self,
                birds=birds[side],
                others=[[clip for clip in clips if (clip.group in held) == side] for clips in self.others],
                backgrounds=backgrounds[side],
            )
            for side in (False, True)
        )
        return fit, validation


def gather(
    dataset: Path, others: Sequence[Path], backgrounds: Sequence[Path], ignore: Sequence[str]
) -> Corpus:
    """Read the training clips of each dataset, without the labels in `ignore`."""
    sets = [[_named(clip) for clip in read_dataset(dataset)], *map(_read_negatives, [*others, *backgrounds])]
    labels = {label_key(clip.label) for clips in sets for clip in clips}
    if unknown := [label for label in ignore if label_key(label) not in labels]:
        raise InputError(f"--ignore {unknown[0]}: no dataset has this label")
    usable = set(for_training([clip for clips in sets for clip in clips]))
    ignored = set(map(label_key, ignore))
    sets = [
        [clip for clip in clips if clip in usable and label_key(clip.label) not in ignored] for clips in sets
    ]
    birds = [clip for clip in sets[0] if label_key(clip.label) not in _NO_SPECIES]
    species = {label_key(clip.label) for clip in birds}
    if not 0 < len(species) <= _MOST_SPECIES:
        raise InputError(f"{dataset} has {len(species)} species to train on; give 1 to {_MOST_SPECIES}")
    if long := [clip.label for clip in birds if len(clip.label) > LONGEST_LABEL]:
        raise InputError(f"the label {long[0][:40]}… has over {LONGEST_LABEL} characters; shorten it")
    if ours := {clip.label for clips in sets[1:] for clip in clips if label_key(clip.label) in species}:
        log.warning("left out of the other sounds, being species to learn: %s", ", ".join(sorted(ours)))
    negatives = [[clip for clip in clips if label_key(clip.label) not in species] for clips in sets]
    corpus = Corpus(
        birds,
        [clips for clips in negatives[: 1 + len(others)] if clips],
        [clip for clips in negatives[1 + len(others) :] for clip in clips],
    )
    return corpus.spelt_as(corpus.species)


def _read_negatives(path: Path) -> list[Clip]:
    """A dataset; or, since these need no labels, a plain folder of recordings."""
    if path.is_dir() and not any(file.suffix.lower() in (".csv", ".txt") for file in path.rglob("*")):
        recordings = recordings_under(path)
        if any(file.parent == path for file in recordings):
            return [Clip(file, file.absolute().parent.name, str(file)) for file in recordings]
    return [_named(clip) for clip in read_dataset(path)]


def _named(clip: Clip) -> Clip:
    """Split a label in BirdNET's form, `Strix aluco_Tawny Owl`."""
    if match := _WITH_COMMON_NAME.fullmatch(clip.label):
        return replace(clip, label=match[1], extra={"common_name": match[2], **clip.extra})
    return clip
