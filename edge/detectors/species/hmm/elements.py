"""The models of one species: an HMM for each element of its song, and one for the remainder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.detectors.species.hmm.features import DURATION, LOG_SECONDS_PER_UNIT
from edge.dsp.tracks.track import Floats

STATES = 13
MAX_ELEMENTS = 70
REMAINDER_COMPONENTS = 10


@dataclass(frozen=True)
class Hmms:
    """Left-to-right HMMs without skips, whose states are mixtures of diagonal Gaussians."""

    means: Floats  # (models, states, components, DIMENSIONS)
    variances: Floats
    weights: Floats  # (models, states, components)
    stay: Floats  # (models, states): probability of the self-transition
    trait_means: Floats  # (models, TRAITS)
    trait_variances: Floats
    share: Floats  # (models,): how much of its species' song each model stands for

    @property
    def seconds(self) -> Floats:
        """Each model's usual duration."""
        return np.asarray(np.exp(self.trait_means[:, DURATION] * LOG_SECONDS_PER_UNIT))

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Hmms":
        return Hmms(*(column[rows] for column in vars(self).values()))


def join_hmms(parts: Sequence[Hmms]) -> Hmms:
    return Hmms(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class SpeciesModel:
    elements: Hmms  # one Gaussian a state
    remainder: Hmms  # a single model, of REMAINDER_COMPONENTS
    # The mean and spread of impostors' scores against this species, for z-norm.
    impostor_mean: float = 0.0
    impostor_spread: float = 1.0
