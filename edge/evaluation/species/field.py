"""The figures of field clips, each of which lists every species heard in it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.datasets.clips import Clip


def species_in(clip: Clip) -> tuple[str, ...]:
    """A label may list several, with `;` between them. An unlabelled clip lists none."""
    return tuple(name for part in clip.label.split(";") if (name := part.strip()))


def truth_of(clips: Sequence[Clip], species: Sequence[str]) -> NDArray[np.bool_]:
    """Shape (clips, species)."""
    return np.array([np.isin(species, species_in(clip)) for clip in clips]).reshape(-1, len(species))


def average_precision(scores: NDArray[np.floating], truth: NDArray[np.bool_]) -> float:
    """Pooled over clips and species. Equal scores, such as minus infinity for no opinion, rank together."""
    ranked, targets = np.sort(scores, axis=None), np.sort(scores[truth])
    precisions = (len(targets) - targets.searchsorted(targets)) / (len(ranked) - ranked.searchsorted(targets))
    return float(precisions.mean()) if len(targets) else float("nan")
