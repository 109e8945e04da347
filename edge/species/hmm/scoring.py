"""Cohort scores: equations 1 to 3 of Jančovič and Köküer.

Log-likelihoods have species as their last axis, and any others before it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.species.hmm.elements import SpeciesModel
from edge.species.hmm.features import Notes
from edge.species.hmm.settings import Blend, Scheme
from edge.tracks.track import Floats

Doubles = NDArray[np.float64]
Cohort = NDArray[np.intp] | slice

EVERYONE = slice(None)
_LEAST_SPREAD = 0.1  # a few cohort members may agree by chance, and t-norm would divide by nothing
_USUAL_SNR_DB = 30.0
_USUAL_SECONDS = 0.06


def _log_mean_exp(logliks: Floats) -> Floats:
    top = logliks.max(-1, keepdims=True)
    mean: Floats = top + np.log(np.exp(logliks - top).sum(-1, keepdims=True) / logliks.shape[-1])
    return mean


def allow_for_strangers(logliks: Floats, blend: Blend, cohort: Cohort = EVERYONE) -> Floats:
    """Mix each species' likelihood of each note with the cohort's: it may be a neighbour's note."""
    if not blend.stranger:
        return logliks
    stranger = _log_mean_exp(logliks[..., cohort]) + np.float32(np.log(blend.stranger))
    return np.asarray(np.logaddexp(logliks, stranger) - np.float32(np.log1p(blend.stranger)))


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
    scaled = trust * scheme.gamma * (logliks - logliks[..., cohort].max(-1, keepdims=True)).astype(float)
    rivals = _Rivals(scaled, scheme.best, cohort)
    if scheme.norm == "t":  # equation 1's cohort term is common to all scores, and cancels
        mean = rivals.mean(scaled)
        spread = np.sqrt(np.maximum(rivals.mean(scaled**2) - mean**2, 0))
        scores = (scaled - mean) / (spread + _LEAST_SPREAD)
    else:
        scores = scaled - np.log(rivals.mean(np.exp(np.clip(scaled, -700, 700))))
    if scheme.norm == "z":
        scores -= [model.impostor_mean for model in species]
        scores /= [model.impostor_spread for model in species]
    if scheme.outlier_penalty:
        scores -= outlier_penalties(logliks, scheme)
    return np.asarray(scores, np.float32)


def outlier_penalties(logliks: Floats, scheme: Scheme) -> Floats:
    """K·sigmoid(β(α − ll)). The paper prints it the other way round, which penalises good fits."""
    misfit = scheme.outlier_slope * (scheme.outlier_shift - logliks)
    return np.asarray(scheme.outlier_penalty * 0.5 * (1 + np.tanh(misfit / 2)))


class _Rivals:
    """For each species, the best members of the cohort other than itself."""

    def __init__(self, logliks: Doubles, best: int | None, cohort: Cohort) -> None:
        members = np.arange(logliks.shape[-1])[cohort]
        self._order = members[np.argsort(-logliks[..., members], axis=-1)]
        self._for_outsider = min(best or len(members), len(members))
        self._for_member = min(best or len(members), len(members) - 1)

    def mean(self, values: Doubles) -> Doubles:
        n = self._for_member
        ranked = np.take_along_axis(values, self._order, -1)
        out = np.empty_like(values)
        out[...] = ranked[..., : self._for_outsider].mean(-1, keepdims=True)
        if n:
            # Sums before and after each rank. Subtracting a winner from the total would lose the rest.
            others = np.zeros_like(ranked[..., : n + 1])
            others[..., 1:] = ranked[..., :n].cumsum(-1)
            others[..., :-1] += ranked[..., n:0:-1].cumsum(-1)[..., ::-1]
            np.put_along_axis(out, self._order[..., : n + 1], others / n, -1)
        return out
