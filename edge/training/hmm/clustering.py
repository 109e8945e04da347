"""Find a species' elements without labels, by clustering its notes."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from edge.detectors.species.hmm.elements import MAX_ELEMENTS
from edge.detectors.species.hmm.features import Notes
from edge.training.hmm.dtw import dtw_distances

REMAINDER = -1
FEWEST_NOTES = 3  # of an element

_NOTES_PER_ELEMENT = 10
_SKIP_COST = 5.0
_TRAIT_COST = 0.3


def cluster(notes: Notes) -> NDArray[np.intp]:
    """Each note's element, or REMAINDER. Thin data gets fewer elements."""
    wanted = min(len(notes) // _NOTES_PER_ELEMENT, MAX_ELEMENTS)
    if wanted <= 1:
        return np.zeros(len(notes), np.intp)
    distances = dtw_distances(notes.frames, _SKIP_COST) + _TRAIT_COST * pdist(notes.traits, "cityblock")
    return without_small_elements(fcluster(linkage(distances, "ward"), wanted, "maxclust"))


def without_small_elements(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the elements from 0, and give the notes of the small ones to the remainder."""
    names, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    kept = (names != REMAINDER) & (sizes >= FEWEST_NOTES)
    if not kept.any():
        return np.zeros(len(labels), np.intp)
    return np.where(kept, kept.cumsum() - 1, REMAINDER)[index]
