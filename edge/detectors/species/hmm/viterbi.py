"""Viterbi through many left-to-right HMMs at once, with the models as the inner axis.

Without skips, a path enters and leaves each state exactly once. Its transition score is therefore
log P(stay) for every frame, which `pack` folds into the Gaussians, plus `exit_scores`, which is
the same for all paths. A path must end in the last state, and a note has SLACK frames more than
there are states, so state s can only hold frames s to s + SLACK.
"""

import numpy as np
from numba import njit

from edge.audio.samples import Floats
from edge.detectors.species.hmm.elements import STATES, Hmms
from edge.detectors.species.hmm.features import DIMENSIONS, FRAMES
from edge.dsp.gaussians import in_lanes, log_density
from edge.dsp.simd import WIDTH, aligned, load, maximum, repeated, store

SLACK = FRAMES - STATES
PARAMETERS = 2 * DIMENSIONS + 1  # means, half precisions, log constant
LANES = WIDTH  # models in a block
_IMPOSSIBLE = np.float32(-1e30)


def gaussians(hmms: Hmms) -> Floats:
    """Each model's parameters, shape (models, states, components, PARAMETERS)."""
    constant = np.log(hmms.weights * hmms.stay[..., None]) - 0.5 * np.log(2 * np.pi * hmms.variances).sum(-1)
    return np.concatenate([hmms.means, 0.5 / hmms.variances, constant[..., None]], -1, dtype=np.float32)


def pack(hmms: Hmms) -> Floats:
    """Lay the models out for `viterbi`, as (blocks, states, components, PARAMETERS × LANES)."""
    return in_lanes(gaussians(hmms))


def exit_scores(hmms: Hmms) -> Floats:
    """Each state's last frame leaves it, but was scored as staying."""
    return np.asarray(np.log((1 - hmms.stay) / hmms.stay).sum(1), np.float32)


def best_path_logliks(frames: Floats, hmms: Hmms) -> Floats:
    """Log-likelihood of the best path of each note through each model, shape (notes, models).

    In a mixture, the path also takes the best component.
    """
    if frames.shape[1:] != (hmms.means.shape[1] + SLACK, DIMENSIONS):
        raise ValueError(f"notes of shape {frames.shape[1:]} do not fit {hmms.means.shape[1]} states")
    table, out = pack(hmms), np.empty((len(frames), len(hmms)), np.float32)
    for note, row in zip(np.ascontiguousarray(frames, np.float32), out, strict=True):
        viterbi(note, table, row)
    return out + exit_scores(hmms)


@njit(cache=True)
def viterbi(frames: Floats, table: Floats, out: Floats) -> None:
    """Score one note against the first len(out) models, without their `exit_scores`."""
    _, states, components, size = table.shape
    paths = aligned((SLACK + 1) * LANES)  # row j: the path that is j frames late
    for block in range((len(out) + LANES - 1) // LANES):
        for j in range(SLACK + 1):
            store(paths, j * LANES, repeated(_IMPOSSIBLE if j else 0))
        for s in range(states):
            path, first = repeated(_IMPOSSIBLE), (block * states + s) * components
            for j in range(SLACK + 1):
                t = np.uint64(s + j)
                frame, fit = (frames[t, 0], frames[t, 1], frames[t, 2], frames[t, 3]), repeated(_IMPOSSIBLE)
                for c in range(components):
                    fit = maximum(fit, log_density(frame, table, (first + c) * size))
                path = maximum(path, load(paths, j * LANES)) + fit
                store(paths, j * LANES, path)
        for m in range(min(LANES, len(out) - block * LANES)):
            out[block * LANES + m] = paths[SLACK * LANES + m]
