"""Baum-Welch for left-to-right HMMs, with priors that let a few notes stand for a species."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.audio.samples import Doubles, Floats
from edge.detectors.species.hmm.elements import STATES, Hmms
from edge.detectors.species.hmm.features import DIMENSIONS, FRAMES, Notes
from edge.detectors.species.hmm.viterbi import gaussians

Labels = NDArray[np.intp]

# Variances are drawn towards 1 by this many imagined observations, and then widened. An element
# is mostly learnt from one bird, and the next will sing it higher or lower.
_FRAME_PRIOR, _FRAME_WIDENING = 15.0, np.array([2.0, 0.4, 0.4, 0.1])
_TRAIT_PRIOR, _TRAIT_WIDENING = 10.0, 1.3
_STAY_PRIOR = 2.0
_WEIGHT_PRIOR = 0.1
_LEAST_LOG_DENSITY = -30.0  # FRAMES of these still fit in a double, so no scaling is needed


def flat_start(notes: Notes, labels: Labels, weights: Doubles, components: int = 1) -> Hmms:
    """Cut each note into STATES equal parts. Components start as slices of the pitch range."""
    models = labels.max() + 1
    part = np.zeros(len(notes), np.intp)
    part[np.argsort(notes.traits[:, 0])] = np.arange(len(notes)) * components // len(notes)
    member = weights * (labels * components + part == np.arange(models * components)[:, None]) + 1e-9
    at_states = notes.frames[:, np.linspace(0, FRAMES - 1, STATES).round().astype(int)]
    means = (member @ at_states.reshape(len(notes), -1)) / member.sum(1, keepdims=True)
    means = means.reshape(models, components, STATES, DIMENSIONS).swapaxes(1, 2)
    mixture = np.full(means.shape[:3], 1 / components)
    stay = np.full(means.shape[:2], 1 - STATES / FRAMES)
    return _hmms(means, np.full(means.shape, 3.0), mixture, stay, notes, labels, weights)


def reestimate(hmms: Hmms, notes: Notes, labels: Labels, weights: Doubles) -> Hmms:
    """One iteration, in which each note trains the model that its label names."""
    moments = np.zeros((*hmms.weights.shape, 1 + 2 * DIMENSIONS))
    _accumulate(notes.frames, labels, weights, gaussians(hmms), moments)
    counts, sums, squares = np.split(moments, [1, 1 + DIMENSIONS], axis=-1)
    means = (sums + 1e-6 * hmms.means) / (counts + 1e-6)
    scatter = np.maximum(squares - means * sums, 0)
    variances = (scatter + _FRAME_PRIOR) / (counts + _FRAME_PRIOR) + _FRAME_WIDENING
    mixture = counts[..., 0] + _WEIGHT_PRIOR
    visits = np.bincount(labels, weights)[:, None]
    stay = 1 - (visits + _STAY_PRIOR) / (counts.sum((2, 3)) + _STAY_PRIOR * FRAMES / STATES)
    mixture /= mixture.sum(-1, keepdims=True)
    return _hmms(means, variances, mixture, np.clip(stay, 0.05, 0.95), notes, labels, weights)


def _hmms(
    means: Doubles,
    variances: Doubles,
    mixture: Doubles,
    stay: Doubles,
    notes: Notes,
    labels: Labels,
    weights: Doubles,
) -> Hmms:
    """Complete the HMMs with their traits and shares, which need no alignment."""
    member = weights * (labels == np.arange(len(means))[:, None])
    counts = member.sum(1, keepdims=True)
    trait_means = member @ notes.traits / counts
    scatter = member @ (notes.traits - trait_means[labels]) ** 2
    trait_variances = (scatter + _TRAIT_PRIOR) / (counts + _TRAIT_PRIOR) + _TRAIT_WIDENING
    columns = (means, variances, mixture, stay, trait_means, trait_variances, counts[:, 0] / counts.sum())
    return Hmms(*(np.ascontiguousarray(column, np.float32) for column in columns))


@njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def _accumulate(frames: Floats, labels: Labels, weights: Doubles, table: Floats, moments: Doubles) -> None:
    """Forward-backward: add each frame's moments to each component, by its posterior.

    Cell (s, j) is state s at frame s + j. `table` holds P(stay), and exits are common to all paths.
    """
    _, states, components, _ = table.shape
    width = frames.shape[1] - states + 1
    parts = np.empty((states, width, components))
    density = np.zeros((states + 1, width + 1))
    forward = np.zeros((states + 1, width + 1))  # index -1 is the border of zeros
    backward = np.zeros((states + 1, width + 1))  # with the cell's own density
    for note in range(len(frames)):
        model = labels[note]
        for s in range(states):
            for j in range(width):
                density[s, j] = 0
                for c in range(components):
                    fit = float(table[model, s, c, 2 * DIMENSIONS])
                    for d in range(DIMENSIONS):
                        error = frames[note, s + j, d] - table[model, s, c, d]
                        fit -= error * error * table[model, s, c, DIMENSIONS + d]
                    parts[s, j, c] = np.exp(max(fit, _LEAST_LOG_DENSITY))
                    density[s, j] += parts[s, j, c]
                arriving = forward[s - 1, j] + forward[s, j - 1] if s + j else 1.0
                forward[s, j] = arriving * density[s, j]
        total = forward[states - 1, width - 1]
        for s in range(states - 1, -1, -1):
            for j in range(width - 1, -1, -1):
                ahead = backward[s + 1, j] + backward[s, j + 1] if s + j < states + width - 2 else 1.0
                backward[s, j] = ahead * density[s, j]
                posterior = weights[note] * (forward[s, j] * ahead / total)
                for c in range(components):
                    share = posterior * parts[s, j, c] / density[s, j]
                    moments[model, s, c, 0] += share
                    for d in range(DIMENSIONS):
                        value = frames[note, s + j, d]
                        moments[model, s, c, 1 + d] += share * value
                        moments[model, s, c, 1 + DIMENSIONS + d] += share * value * value
