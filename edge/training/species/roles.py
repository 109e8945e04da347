"""The roles that datasets play in training species, and what their labels mean."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge.datasets.clips import Clip
from edge.evaluation.species.field import species_in
from edge.models.bundle import label_key
from edge.system.errors import InputError
from edge.training.corpus import Corpus, Dataset, read_corpus

log = logging.getLogger(__name__)

FOCAL = "focal"
"""One species to learn in each clip."""
FIELD = "field"
"""Clips from fixed recorders, each with every species that is heard in it, or unlabelled."""
OTHER = "other"
"""Sounds that must raise no alert."""
AMBIENCE = "ambience"
"""A place without the species."""

# Labels that people give to what is no species, as BirdNET's training folders do.
NO_SPECIES = {"noise", "background", "silence", "other", "unknown"}
_MOST_SPECIES = 1000
_WITH_COMMON_NAME = re.compile(r"([A-Z][a-z]+ [a-z]+)_([^;]+)")


def gather(
    focal: Path, more: Sequence[tuple[str, Path]] = (), ignore: Sequence[str] = (), known: Sequence[str] = ()
) -> Corpus:
    """`more` holds (role, path). A name is spelt as in `known`, or else as the focal dataset spells it."""
    corpus = read_corpus([(FOCAL, focal), *more], ignore, unlabelled=(FIELD, OTHER, AMBIENCE)).edited(_named)
    noise = [clip for clip in corpus.clips(FOCAL) if label_key(clip.label) in NO_SPECIES]
    corpus = Corpus([*corpus.datasets, Dataset(focal, OTHER, noise)])
    spellings = {label_key(name): name for name in reversed([*known, *corpus.labels(FOCAL)])}
    species = {label_key(label) for label in corpus.labels(FOCAL)} - NO_SPECIES
    if not 0 < len(species) <= _MOST_SPECIES:
        raise InputError(f"{focal} has {len(species)} species to train on; give 1 to {_MOST_SPECIES}")
    if ours := [label for label in corpus.labels(OTHER, AMBIENCE) if label_key(label) in species]:
        log.warning("left out of the other sounds, being species to learn: %s", ", ".join(ours))

    def respelt(clip: Clip, role: str) -> Clip | None:
        if role != FIELD and (label_key(clip.label) in species) != (role == FOCAL):
            return None
        if role == FOCAL and ";" in clip.label:
            raise InputError(f"{clip.path} is labelled with several species; give its dataset as --field")
        return replace(clip, label=";".join(spellings.get(label_key(n), n) for n in species_in(clip)))

    return corpus.edited(respelt)


def _named(clip: Clip, _: str) -> Clip:
    """Split a label in BirdNET's form, `Strix aluco_Tawny Owl`."""
    if match := _WITH_COMMON_NAME.fullmatch(clip.label):
        return replace(clip, label=match[1], extra={"common_name": match[2], **clip.extra})
    return clip
