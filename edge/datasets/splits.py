"""Splits that keep every source on one side."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from edge.datasets.clips import TEST, Clip

log = logging.getLogger(__name__)


def folds(members: Iterable[tuple[str, str]], share: float, seed: int = 0) -> Iterator[set[str]]:
    """From each clip's (group, label): set after set of groups to validate on, no group in two.

    A fold holds about `share` of each label while that has groups left. Every label keeps a group to fit
    on. The result depends on the seed, but not on the order of the clips.
    """
    if not 0 <= share < 1:
        raise ValueError(f"share must be at least 0 and below 1, not {share}")
    contents: dict[str, Counter[str]] = defaultdict(Counter)
    unused: dict[str, set[str]] = defaultdict(set)
    for group, label in members:
        contents[group][label] += 1
        unused[label].add(group)
    totals = sum(contents.values(), Counter[str]())
    held: set[str] = set()
    taken: Counter[str] = Counter()

    def can_spare(group: str) -> bool:
        return all(taken[label] + n < totals[label] for label, n in contents[group].items())

    def take(group: str) -> None:
        held.add(group)
        taken.update(contents[group])
        for label in contents[group]:
            unused[label].remove(group)

    while True:
        # Labels with few groups choose first, before shared groups have used up their choices.
        for label in sorted(unused, key=lambda name: (len(unused[name]), name)):
            candidates = sorted(unused[label])
            random.Random(f"{seed} {label}").shuffle(candidates)
            for group in candidates:
                comes_closer = taken[label] + contents[group][label] / 2 < share * totals[label]
                if comes_closer and can_spare(group):
                    take(group)
            if share and not taken[label] and (spare := list(filter(can_spare, candidates))):
                take(min(spare, key=lambda group: contents[group].total()))
        yield set(held)
        held.clear()
        taken.clear()


def hold_out(clips: Sequence[Clip], share: float, seed: int = 0) -> tuple[list[Clip], list[Clip]]:
    """(fit, validation), by the first fold."""
    held = next(folds(((clip.group, clip.label) for clip in clips), share, seed))
    return [c for c in clips if c.group not in held], [c for c in clips if c.group in held]


def for_training(clips: Sequence[Clip]) -> list[Clip]:
    """The `train` clips, without those whose source is also in `test`, in any of the datasets."""
    tested = {clip.group for clip in clips if clip.split == TEST}
    train = [clip for clip in clips if clip.split != TEST]
    kept = [clip for clip in train if clip.group not in tested]
    if len(kept) < len(train):
        log.warning("left out %d training clips whose source is in test", len(train) - len(kept))
    return kept


def for_testing(clips: Sequence[Clip]) -> list[Clip]:
    """The `test` clips, or all of a dataset that marks none."""
    test = [clip for clip in clips if clip.split == TEST]
    if not test:
        log.warning("no clip is marked test, so all are used: fair only if none was trained on")
    return test or list(clips)
