"""The datasets that a bundle learns from, each in a role, and their split into fit and validation."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

from edge.audio.search import recordings_under
from edge.datasets.clips import Clip
from edge.datasets.read import read_dataset
from edge.datasets.splits import folds, for_training
from edge.models.bundle import LONGEST_LABEL, label_key
from edge.system.errors import InputError


@dataclass(frozen=True)
class Dataset:
    path: Path
    role: str
    """What the recipe takes its clips for, in the recipe's own word."""
    clips: Sequence[Clip]


@dataclass(frozen=True)
class Corpus:
    datasets: Sequence[Dataset]

    def clips(self, *roles: str) -> list[Clip]:
        """Of these roles, or of all."""
        return [clip for each in self.datasets if not roles or each.role in roles for clip in each.clips]

    def labels(self, *roles: str) -> list[str]:
        return sorted({clip.label for clip in self.clips(*roles)})

    def edited(self, edit: Callable[[Clip, str], Clip | None]) -> Self:
        """`edit` is given each clip with its role, and returns it, a changed one, or None to drop it."""
        datasets = [
            replace(each, clips=[kept for clip in each.clips if (kept := edit(clip, each.role))])
            for each in self.datasets
        ]
        return replace(self, datasets=[each for each in datasets if each.clips])

    def split(
        self,
        share: float,
        seed: int,
        fold: int = 0,
        held_out: Sequence[Path] = (),
        unstratified: Sequence[str] = (),
        kept: Collection[str] = (),
    ) -> tuple[Self, Self]:
        """(fit, validation) by group, with about `share` of each label in validation.

        The folds of one seed share no group. The datasets at `held_out` go to validation whole, which
        shows how a new forest will go. A dataset in an `unstratified` role is split with no regard to
        its labels, so that validation holds sounds that training never met. The `kept` groups stay
        out of validation.
        """
        whole = {path.resolve() for path in held_out}
        if unknown := whole - {each.path.resolve() for each in self.datasets}:
            raise InputError(f"cannot hold out {unknown.pop()}, which is not among the datasets")
        held = {clip.group for each in self.datasets if each.path.resolve() in whole for clip in each.clips}
        strata = [
            (clip.group, each.path.name if each.role in unstratified else clip.label)
            for each in self.datasets
            for clip in each.clips
            if clip.group not in held and clip.group not in kept
        ]
        held |= next(islice(folds(strata, share, seed), fold, None))
        return (
            self.edited(lambda clip, _: None if clip.group in held else clip),
            self.edited(lambda clip, _: clip if clip.group in held else None),
        )


def read_corpus(
    sources: Iterable[tuple[str, Path]], ignore: Sequence[str] = (), unlabelled: Sequence[str] = ()
) -> Corpus:
    """The training clips of each (role, path), without the labels, groups and file stems in `ignore`.

    Datasets in the `unlabelled` roles need no labels: one may be a plain folder of recordings.
    """
    corpus = Corpus([Dataset(path, role, _read(path, role in unlabelled)) for role, path in sources])
    names = {clip: {*map(label_key, (clip.label, clip.group, clip.path.stem))} for clip in corpus.clips()}
    if unknown := [name for name in ignore if not any(label_key(name) in own for own in names.values())]:
        raise InputError(f"--ignore {unknown[0]}: no dataset has this label, group or file")
    usable = {clip for clip in for_training(corpus.clips()) if names[clip].isdisjoint(map(label_key, ignore))}
    if not usable:
        raise InputError("there is nothing to train on: give a dataset with clips that are not marked test")
    if long := [name for clip in usable for name in clip.label.split(";") if len(name) > LONGEST_LABEL]:
        raise InputError(f"the label {long[0][:40]}… has over {LONGEST_LABEL} characters; shorten it")
    return corpus.edited(lambda clip, _: clip if clip in usable else None)


def _read(path: Path, unlabelled: bool) -> list[Clip]:
    if (
        unlabelled
        and path.is_dir()
        and not any(f.suffix.lower() in (".csv", ".txt") for f in path.rglob("*"))
    ):
        recordings = recordings_under(path)
        if any(file.parent == path for file in recordings):
            return [Clip(file, "", str(file)) for file in recordings]
    return read_dataset(path)
