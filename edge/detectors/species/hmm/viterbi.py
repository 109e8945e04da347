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

SLACK = FRAMES - STATES
assert (SLACK + 1) % 4 == 0
PARAMETERS = 2 * DIMENSIONS + 1  # means, half precisions, log constant
# Models in a block. A constant stride lets the compiler vectorise over them.
LANES = 48
_IMPOSSIBLE = np.float32(-1e30)  # finite, as fastmath assumes


def gaussians(hmms: Hmms) -> Floats:
    """Each model's parameters, shape (models, states, components, PARAMETERS)."""
    constant = np.log(hmms.weights * hmms.stay[..., None]) - 0.5 * np.log(2 * np.pi * hmms.variances).sum(-1)
    return np.concatenate([hmms.means, 0.5 / hmms.variances, constant[..., None]], -1, dtype=np.float32)


def standardised(table: Floats) -> Floats:
    """Means μ and half precisions p become μ√p and √p: each dimension then costs two multiply-adds."""
    means, half_precisions = np.split(table[..., :-1], 2, axis=-1)
    scales = np.sqrt(half_precisions)
    return np.concatenate([means * scales, scales, table[..., -1:]], -1)


def pack(hmms: Hmms) -> Floats:
    """Lay the models out for `viterbi`, as (blocks, states, components, PARAMETERS × LANES)."""
    return in_lanes(standardised(gaussians(hmms)))


def in_lanes(table: Floats) -> Floats:
    """From (models, …, parameters) to (blocks, …, parameters × LANES)."""
    table = np.pad(table, [(0, -len(table) % LANES)] + [(0, 0)] * (table.ndim - 1))
    blocks = np.moveaxis(table.reshape(-1, LANES, *table.shape[1:]), 1, -1)
    # A vector load that straddles two cache lines costs double, and numpy aligns only to 16 bytes.
    room = np.empty(blocks.size + 16, np.float32)
    aligned = room[-room.ctypes.data % 64 // room.itemsize :][: blocks.size]
    aligned.reshape(blocks.shape)[:] = blocks
    return aligned.reshape(*blocks.shape[:-2], -1)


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


@njit(cache=True, fastmath=True)
def viterbi(frames: Floats, table: Floats, out: Floats) -> None:
    """Score one note against the first len(out) models, without their `exit_scores`."""
    _, states, components, _ = table.shape
    paths = np.empty((SLACK + 1) * LANES, np.float32)  # row j: the path that is j frames late
    fits = np.empty((SLACK + 1) * LANES, np.float32)
    # A maximum taken in place compiles to masked stores, which are several times slower.
    spare = np.empty_like(fits)
    for block in range((len(out) + LANES - 1) // LANES):
        for cell in range(len(paths)):
            paths[cell] = 0 if cell < LANES else _IMPOSSIBLE
        for s in range(states):
            for cell in range(len(fits)):
                fits[cell] = _IMPOSSIBLE
            for c in range(components):
                gaussian = table[block, s, c]
                for j in range(0, SLACK + 1, 4):  # Four frames share each load of a parameter.
                    f0, f1 = _frame(frames, s + j), _frame(frames, s + j + 1)
                    f2, f3 = _frame(frames, s + j + 2), _frame(frames, s + j + 3)
                    for m in range(LANES):
                        d0, d1 = _log_density(f0, gaussian, m), _log_density(f1, gaussian, m)
                        d2, d3 = _log_density(f2, gaussian, m), _log_density(f3, gaussian, m)
                        spare[j * LANES + m] = max(fits[j * LANES + m], d0)
                        spare[(j + 1) * LANES + m] = max(fits[(j + 1) * LANES + m], d1)
                        spare[(j + 2) * LANES + m] = max(fits[(j + 2) * LANES + m], d2)
                        spare[(j + 3) * LANES + m] = max(fits[(j + 3) * LANES + m], d3)
                fits, spare = spare, fits
            for m in range(LANES):
                paths[m] += fits[m]
            for cell in range(LANES, len(paths)):
                paths[cell] = max(paths[cell], paths[cell - LANES]) + fits[cell]
        for m in range(min(LANES, len(out) - block * LANES)):
            out[block * LANES + m] = paths[SLACK * LANES + m]


@njit(cache=True, forceinline=True)
def _frame(frames: Floats, t: int) -> tuple[float, float, float, float]:
    return frames[t, 0], frames[t, 1], frames[t, 2], frames[t, 3]


@njit(cache=True, fastmath=True, forceinline=True)
def _log_density(frame: tuple[float, float, float, float], gaussian: Floats, m: int) -> float:
    fit: float = gaussian[2 * DIMENSIONS * LANES + m]
    for d in range(DIMENSIONS):
        error = frame[d] * gaussian[(DIMENSIONS + d) * LANES + m] - gaussian[d * LANES + m]
        fit -= error * error
    return fit
