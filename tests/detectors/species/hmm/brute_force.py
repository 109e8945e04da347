"""Random HMMs, and every path through one, straight from the definition."""

from itertools import combinations

import numpy as np

from edge.detectors.species.hmm.elements import Hmms
from edge.detectors.species.hmm.features import DIMENSIONS, TRAITS


def random_hmms(rng, models, states, components):
    shape = (models, states, components, DIMENSIONS)
    columns = (
        rng.normal(size=shape),
        rng.uniform(0.5, 2, shape),
        rng.dirichlet(np.ones(components), shape[:2]),
        rng.uniform(0.1, 0.9, shape[:2]),
        rng.normal(size=(models, TRAITS)),
        np.ones((models, TRAITS)),
        np.full(models, 1 / models),
    )
    return Hmms(*(column.astype(np.float32) for column in columns))


def every_path(frames, hmms, model, over_components):
    """(states, log-likelihood) of each path that starts in the first state and leaves the last."""
    errors = (frames[:, None, None] - hmms.means[model]) ** 2 / hmms.variances[model]
    densities = -0.5 * (errors + np.log(2 * np.pi * hmms.variances[model])).sum(-1)
    emissions = over_components(densities + np.log(hmms.weights[model]), axis=-1)
    times, stay = np.arange(len(frames)), hmms.stay[model]
    for moves in combinations(times[1:], len(stay) - 1):
        path = np.searchsorted(moves, times, side="right")
        stays = np.append(path[1:] == path[:-1], False)
        yield path, emissions[times, path].sum() + np.log(np.where(stays, stay[path], 1 - stay[path])).sum()
