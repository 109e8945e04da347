"""How much there is of each species, and which have too little to be trusted."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edge.datasets.clips import Clip

log = logging.getLogger(__name__)

ENOUGH_SOURCES = 4
ENOUGH_SECONDS = 60


@dataclass(frozen=True)
class Count:
    species: str
    clips: int
    sources: int
    """Groups: recordists or recordings. One bird, however long it sings, shows no variation."""
    seconds: float

    @property
    def thin(self) -> bool:
        return self.sources < ENOUGH_SOURCES or self.seconds < ENOUGH_SECONDS


def take_census(birds: Sequence[Clip], seconds: Mapping[Clip, float]) -> list[Count]:
    """Count each species, and warn of those that are thin."""
    clips = defaultdict(list)
    for clip in birds:
        clips[clip.label].append(clip)
    counts = [
        Count(species, len(own), len({clip.group for clip in own}), sum(seconds[clip] for clip in own))
        for species, own in sorted(clips.items())
    ]
    for count in counts:
        if count.thin:
            log.warning(
                "%s has too little data to be dependable: %.0f s from %d source(s); aim for %d s from %d",
                *(count.species, count.seconds, count.sources, ENOUGH_SECONDS, ENOUGH_SOURCES),
            )
    return counts
