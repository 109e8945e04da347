"""What a species bundle's card says beside its terms and credits."""

import logging
from collections.abc import Mapping, Sequence

from edge.models.bundle import Manifest
from edge.training.card import bullets, table
from edge.training.hmm.recordings import TrackedClip

log = logging.getLogger(__name__)

_ENOUGH_SOURCES = 4  # one bird, however long it sings, shows no variation
_ENOUGH_SECONDS = 60

Counts = Mapping[str, tuple[int, int, int, str]]
"""For each species: clips, sources, seconds, and whether that is thin."""


def count(birds: Sequence[TrackedClip]) -> Counts:
    """Also warns of the species that are thin."""
    counts = {}
    for label in sorted({bird.label for bird in birds}):
        own = [bird for bird in birds if bird.label == label]
        sources, seconds = len({bird.group for bird in own}), round(sum(bird.seconds for bird in own))
        if thin := sources < _ENOUGH_SOURCES or seconds < _ENOUGH_SECONDS:
            message = "%s has too little data to be dependable: %d s from %d source(s); aim for %d s from %d"
            log.warning(message, label, seconds, sources, _ENOUGH_SECONDS, _ENOUGH_SOURCES)
        counts[label] = (len(own), sources, seconds, "thin" * thin)
    return counts


def sections(manifest: Manifest, counts: Counts, calibration: str, has_cnn: bool) -> dict[str, str]:
    regions = {label: manifest.region_of(label) for label in counts}
    names, thresholds = manifest.common_names, manifest.thresholds
    rows = [
        (label, names.get(label, ""), *counts[label], thresholds[label], r.name if r else "anywhere")
        for label, r in regions.items()
    ]
    head = ("Species", "Common name", "Clips", "Sources", "Seconds", "Data", "Threshold", "Region")
    boxes = [
        f"{r.name} is latitude {r.south:g} to {r.north:g}, longitude {r.west:g} to {r.east:g}."
        for r in filter(None, dict.fromkeys(regions.values()))
    ]
    limits = [
        "An alert says that a species was probably heard. It is no record until someone has listened.",
        "A species is known only by the sounds in its recordings. Those marked thin are missed more often.",
        "A bird that is not in the list can be taken for one that is, above all a close relative or a mimic.",
        "Most of the faint birds round a fixed microphone are missed.",
        "Only the other sounds and backgrounds under Calibration show how often it raises false alerts.",
        *["HMMs alone miss harsh calls, and take other sounds for birds more often."] * (not has_cnn),
    ]
    return {
        "Calibration": calibration,
        "Limits": bullets(limits),
        "Species": "\n\n".join([table(head, rows), *boxes]),
    }
