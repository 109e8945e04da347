"""Cohort scores: equations 1 to 3 of Jančovič and Köküer.

Log-likelihoods have species as their last axis, and any others before it.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.audio.samples import Doubles, Floats
from edge.detectors.species.hmm.elements import SpeciesModel
from edge.detectors.species.hmm.features import Notes
from edge.detectors.species.hmm.settings import Blend, Scheme

Cohort = NDArray[np.intp] | slice

EVERYONE = slice(None)
_LEAST_SPREAD = 0.1  # a few cohort members may agree by chance, and t-norm would divide by nothing
_NEGLIGIBLE = -60.0  # exp of less would be a slow subnormal
_USUAL_SNR_DB = 30.0
_USUAL_SECONDS = 0.06


def allow_for_strangers(logliks: Floats, blend: Blend, cohort: Cohort = EVERYONE) -> Floats:
    """Mix each species' likelihood of each note with the cohort's: it may be a neighbour's note."""
    if not blend.stranger:
        return logliks
    mixed = np.empty_like(logliks)
    _mix_in_strangers(logliks, np.arange(logliks.shape[1])[cohort], blend.stranger, mixed)
    return mixed


def note_weights(notes: Notes, blend: Blend, reference_db: float | Floats) -> Floats:
    """What each note counts for; about 1 for a clear one as loud as `reference_db`."""
    loudness_db = notes.level_db - reference_db + np.minimum(notes.snr_db - _USUAL_SNR_DB, 10)
    weights = 10 ** (loudness_db * (blend.loudness_power / 20))
    return np.asarray(weights * (notes.seconds / _USUAL_SECONDS) ** blend.duration_power, np.float32)


def cohort_scores(
    logliks: Floats,
    scheme: Scheme,
    species: Sequence[SpeciesModel],
    cohort: Cohort = EVERYONE,
    trust: float | Doubles = 1.0,
) -> Floats:
    """Score every species against the cohort, in which it never counts itself.

    `trust`, from 0 to 1, shrinks the scores of scanty evidence towards no opinion.
    """
    if len(species) == 1:  # no cohort: how far the fit is above an outlier's
        return np.asarray(trust * (logliks - scheme.outlier_shift), np.float32)
    scaled = np.multiply(logliks, trust * scheme.gamma, dtype=float).reshape(-1, len(species))
    members = np.arange(len(species))[cohort]
    ranked = members[(-scaled[:, cohort]).argsort()]
    scores = np.empty(logliks.shape)
    _against_rivals(
        scaled, ranked, scheme.best or len(members), scheme.norm == "t", scores.reshape(scaled.shape)
    )
    if scheme.norm == "z":
        scores -= [model.impostor_mean for model in species]
        scores /= [model.impostor_spread for model in species]
    if scheme.outlier_penalty:
        scores -= outlier_penalties(logliks, scheme)
    return np.asarray(scores, np.float32)


def outlier_penalties(logliks: Floats, scheme: Scheme) -> Floats:
    """K·sigmoid(β(α − ll)). The paper prints it the other way round, which penalises good fits."""
    half_misfit = scheme.outlier_slope / 2 * (scheme.outlier_shift - logliks)
    return np.asarray(scheme.outlier_penalty * 0.5 * (1 + np.tanh(half_misfit)))


@njit(cache=True, fastmath=True, error_model="numpy")
def _mix_in_strangers(logliks: Floats, members: NDArray[np.intp], odds: float, out: Floats) -> None:
    for note in range(len(logliks)):
        top = logliks[note].max()
        for s in range(logliks.shape[1]):
            out[note, s] = np.exp(max(logliks[note, s] - top, np.float32(_NEGLIGIBLE)))
        stranger = 0.0
        for s in members:
            stranger += out[note, s] * odds / len(members)
        for s in range(logliks.shape[1]):
            out[note, s] = top + np.log(np.float32((out[note, s] + stranger) / (1 + odds)))


@njit(cache=True, error_model="numpy")
def _against_rivals(scaled: Doubles, ranked: NDArray[np.intp], best: int, t_norm: bool, out: Doubles) -> None:
    """Equation 1, or its t-norm, for each row. `ranked` is each row's cohort, best first."""
    members = ranked.shape[1]
    for row in range(len(scaled)):
        values, order = scaled[row], ranked[row]
        for inside in (False, True):  # One who is among the best gives its place to the next.
            _score_against(values, order[: min(best + inside, members)], inside, t_norm, out[row])


@njit(cache=True, error_model="numpy")
def _score_against(
    values: Doubles, rivals: NDArray[np.intp], inside: bool, t_norm: bool, out: Doubles
) -> None:
    """Score everyone against all the rivals or, if `inside`, each rival against the others."""
    count = len(rivals) - inside
    if not count:
        return
    top, runner_up = values[rivals[0]], values[rivals[min(1, len(rivals) - 1)]]
    # The winner stays out of `rest`: subtracting it from a total would lose the others.
    total = squares = rest = 0.0
    for rank in range(1, len(rivals)):
        below = values[rivals[rank]] - top
        total += below
        squares += below * below
        rest += math.exp(values[rivals[rank]] - runner_up)
    everyone = 1 + rest * math.exp(runner_up - top)
    for i in range(len(rivals) if inside else len(values)):
        s = rivals[i] if inside else i
        own = values[s] - top
        if t_norm:  # equation 1's cohort term is common to all scores, and cancels
            mean = (total - inside * own) / count
            spread = math.sqrt(max((squares - inside * own * own) / count - mean * mean, 0.0))
            out[s] = (own - mean) / (spread + _LEAST_SPREAD)
        elif inside and i == 0:
            out[s] = top - runner_up - math.log(rest / count)
        else:
            out[s] = own - math.log((everyone - math.exp(own) if inside else everyone) / count)
