"""The likelihood of each note under each species.

An element's traits bound its frequency range and duration, and cost a hundredth of its Viterbi
pass. So they choose a shortlist, and only that is decoded. Every species' remainder HMM is always
decoded, which gives a likelihood to the species that have no element on the list.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.audio.samples import Floats
from edge.detectors.species.hmm.elements import STATES, Hmms, SpeciesModel, join_hmms
from edge.detectors.species.hmm.features import FRAMES, TRAITS, Notes
from edge.detectors.species.hmm.settings import Blend
from edge.detectors.species.hmm.viterbi import (
    LANES,
    PARAMETERS,
    exit_scores,
    gaussians,
    in_lanes,
    pack,
    standardised,
    viterbi,
)

SHORTLIST = 2 * LANES
_BEAM = 16.0  # in trait log-likelihood, under the best element's
_BISECTIONS = 8


class _Tables(NamedTuple):
    """Every species' elements, then every species' remainder."""

    traits: Floats  # as `trait_table` gives them
    bias: Floats  # (models,): log share and exit scores
    species: NDArray[np.int64]  # (models,)
    elements: Floats  # (elements, STATES × PARAMETERS)
    remainders: Floats  # as `pack` gives them


def trait_table(*parts: Hmms) -> Floats:
    """`standardised` Gaussians, as (blocks, (2 × TRAITS + 1) × LANES)."""
    means = np.concatenate([hmms.trait_means for hmms in parts])
    variances = np.concatenate([hmms.trait_variances for hmms in parts])
    constant = -0.5 * np.log(2 * np.pi * variances).sum(1, keepdims=True)
    return in_lanes(standardised(np.hstack([means, 0.5 / variances, constant], dtype=np.float32)))


class Matcher:
    def __init__(self, species: Sequence[SpeciesModel], blend: Blend, prune: bool = True) -> None:
        elements = join_hmms([model.elements for model in species])
        remainders = join_hmms([model.remainder for model in species])
        self._species = len(species)
        self._blend = (blend.frame_weight / FRAMES, blend.trait_weight, blend.mixture)
        self._shortlist = SHORTLIST if prune else len(elements)
        self._beam = _BEAM if prune else 1e30
        owners = np.arange(len(species))
        bias = [
            blend.mixture * np.log(h.share) + self._blend[0] * exit_scores(h) for h in (elements, remainders)
        ]
        self._tables = _Tables(
            trait_table(elements, remainders),
            np.concatenate(bias, dtype=np.float32),
            np.concatenate([owners.repeat([len(model.elements) for model in species]), owners]),
            standardised(gaussians(elements)).reshape(len(elements), -1),
            pack(remainders),
        )

    def logliks(self, notes: Notes) -> Floats:
        """Per-frame log-likelihoods, shape (notes, species)."""
        out = np.empty((len(notes), self._species), np.float32)
        _match(notes.frames, notes.traits, self._tables, self._blend, self._shortlist, self._beam, out)
        return out


@njit(cache=True, fastmath=True)
def trait_logliks(traits: Floats, table: Floats, out: Floats) -> None:
    """`out` has room for whole blocks."""
    for block in range(len(table)):
        for m in range(LANES):
            fit = table[block, 2 * TRAITS * LANES + m]
            for d in range(TRAITS):
                error = traits[d] * table[block, (TRAITS + d) * LANES + m] - table[block, d * LANES + m]
                fit -= error * error
            out[block * LANES + m] = fit


@njit(cache=True, fastmath=True)
def _greatest(values: Floats) -> np.float32:
    """Four running maxima, since each comparison waits for the one before."""
    a = b = c = d = values[0]
    for m in range(len(values) // 4):
        a, b = max(a, values[4 * m]), max(b, values[4 * m + 1])
        c, d = max(c, values[4 * m + 2]), max(d, values[4 * m + 3])
    for value in values[-3:]:
        a = max(a, value)
    return np.float32(max(a, b, c, d))


@njit(cache=True, fastmath=True)
def _choose(fits: Floats, beam: float, most: int, chosen: NDArray[np.int64]) -> int:
    """The elements within the beam, narrowed until there are at most `most`."""
    best = _greatest(fits)
    wide, narrow = np.float32(best - beam), np.float32(best - 1e-3)
    bar = wide
    for _ in range(_BISECTIONS):
        above = np.int32(0)
        for m in range(len(fits)):
            above = np.int32(above + (fits[m] >= bar))
        wide, narrow = (bar, narrow) if above > most else (wide, bar)
        bar = (wide + narrow) / np.float32(2)
    count = np.uint64(0)
    for m in range(len(fits)):  # without a branch, which would be mispredicted for each one chosen
        chosen[count] = m
        count += np.uint64(fits[m] >= narrow)
    return min(int(np.int64(count)), most)


@njit(cache=True)
def _gather(elements: Floats, rows: NDArray[np.int64], cells: Floats) -> None:
    """Lay the chosen elements out as one block. Four at a time, so that their cache misses overlap."""
    last = len(rows) - 1
    for lane in range(0, len(rows), 4):
        a, b = np.uint64(rows[lane]), np.uint64(rows[min(lane + 1, last)])
        c, d = np.uint64(rows[min(lane + 2, last)]), np.uint64(rows[min(lane + 3, last)])
        for p in range(STATES * PARAMETERS):
            four = (elements[a, p], elements[b, p], elements[c, p], elements[d, p])
            for i in range(4):
                cells[np.uint64(p * LANES + lane + i)] = four[i]


@njit(cache=True, fastmath=True)
def _match(
    frames: Floats,
    traits: Floats,
    tables: _Tables,
    blend: tuple[float, float, bool],
    shortlist: int,
    beam: float,
    out: Floats,
) -> None:
    frame_weight, trait_weight, mixture = blend
    species, elements = out.shape[1], len(tables.elements)
    fits = np.empty(len(tables.traits) * LANES, np.float32)
    chosen = np.empty(elements + species, np.int64)
    scores = np.empty(shortlist + species, np.float32)
    block = np.zeros((1, STATES, 1, PARAMETERS * LANES), np.float32)
    cells = block.reshape(-1)
    sums = np.empty(species, np.float32)
    for note in range(len(frames)):
        trait_logliks(traits[note], tables.traits, fits)
        count = _choose(fits[:elements], beam, shortlist, chosen)
        for first in range(0, count, LANES):
            last = min(first + LANES, count)
            _gather(tables.elements, chosen[first:last], cells)
            viterbi(frames[note], block, scores[first:last])
        viterbi(frames[note], tables.remainders, scores[count : count + species])

        best = out[note]
        for s in range(species):
            chosen[count + s], best[s], sums[s] = elements + s, -1e30, 0
        for i in range(count + species):
            m = chosen[i]
            scores[i] = frame_weight * scores[i] + trait_weight * fits[m] + tables.bias[m]
            best[tables.species[m]] = max(best[tables.species[m]], scores[i])
        if not mixture:
            continue
        for i in range(count + species):
            s = tables.species[chosen[i]]
            sums[s] += np.exp(scores[i] - best[s])
        for s in range(species):
            best[s] += np.log(sums[s])
