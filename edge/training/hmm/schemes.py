"""Fit and choose the scoring scheme, on recordings that the HMMs have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import Doubles, Floats
from edge.detectors.species.hmm.elements import SpeciesModel
from edge.detectors.species.hmm.scoring import EVERYONE, Cohort, cohort_scores, outlier_penalties
from edge.detectors.species.hmm.settings import SCHEMES, Scheme
from edge.evaluation.species.det import equal_error_rate

NOT_A_BIRD = -1

_SHIFTS = (-8, -4, -2, 0, 2)  # from the log-likelihood that 95% of the targets reach
_PENALTIES = (0.5, 1, 2, 4)  # in standard deviations of the scores
_SLOPES = (0.5, 2)
_HARMLESS = 0.002  # what outlier compensation may add to the error against other birds


@dataclass(frozen=True)
class Likelihoods:
    """Utterances' log-likelihoods. A trial is a run of rows, and scores as its best one."""

    logliks: Floats  # (utterances, species)
    trust: Doubles  # (utterances, 1)
    starts: NDArray[np.intp]  # first row of each trial
    truth: NDArray[np.intp]  # each trial's species, or NOT_A_BIRD

    def scores(self, scheme: Scheme, species: Sequence[SpeciesModel], cohort: Cohort = EVERYONE) -> Floats:
        return self.best(cohort_scores(self.logliks, scheme, species, cohort, self.trust))

    def best(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts)

    @property
    def is_target(self) -> NDArray[np.bool_]:
        return np.asarray(self.truth[:, None] == np.arange(self.logliks.shape[1]))

    def error_rates(self, scores: Floats) -> tuple[float, float]:
        """The equal error rates against other birds, and against what is no bird."""
        among_birds, against_others = (self.against(scores, non_birds) for non_birds in (False, True))
        return equal_error_rate(among_birds, self.is_target), equal_error_rate(against_others, self.is_target)

    def against(self, scores: Floats, non_birds: bool) -> Floats:
        """The targets' scores and those of one kind of impostor. The rest are NaN, which is no trial."""
        impostors = (self.truth == NOT_A_BIRD)[:, None] == non_birds
        return np.where(self.is_target | impostors, scores, np.nan)


def with_impostor_statistics(
    species: Sequence[SpeciesModel], likelihoods: Likelihoods, cohort: Cohort = EVERYONE
) -> tuple[SpeciesModel, ...]:
    """Give each species z-norm's mean and spread, from the other birds in `likelihoods`."""
    scores = likelihoods.scores(Scheme(), species, cohort)
    impostors = ~likelihoods.is_target & (likelihoods.truth != NOT_A_BIRD)[:, None]
    columns = (scores[impostors[:, s], s] for s in range(len(species)))
    return tuple(
        replace(model, impostor_mean=float(column.mean()), impostor_spread=float(column.std()) + 0.01)
        if len(column) > 1
        else model
        for model, column in zip(species, columns, strict=True)
    )


def choose_scheme(species: Sequence[SpeciesModel], likelihoods: Likelihoods) -> Scheme:
    """The lowest equal error rate against other birds, if it beats the default's by a standard error."""
    rates = [likelihoods.error_rates(likelihoods.scores(scheme, species))[0] for scheme in SCHEMES]
    rates[0] -= np.sqrt(rates[0] * (1 - rates[0]) / likelihoods.is_target.sum())
    return SCHEMES[np.argmin(rates) if len(species) > 2 else 0]  # with one rival, all schemes rank alike


def with_outlier_compensation(
    scheme: Scheme, species: Sequence[SpeciesModel], likelihoods: Likelihoods, cohort: Cohort = EVERYONE
) -> Scheme:
    """Fit α, β and K of equation 2 to reject what is no bird, at no real cost among birds."""
    own = likelihoods.best(likelihoods.logliks)[likelihoods.is_target]
    poor = float(np.percentile(own, 5))
    best = scheme = scheme.model_copy(update={"outlier_penalty": 0.0, "outlier_shift": poor})
    if len(species) == 1 or not (likelihoods.truth == NOT_A_BIRD).any():
        return scheme
    scores = cohort_scores(likelihoods.logliks, scheme, species, cohort, likelihoods.trust)
    among_birds, lowest = likelihoods.error_rates(likelihoods.best(scores))
    for shift, slope, penalty in product(_SHIFTS, _SLOPES, _PENALTIES):
        terms = (poor + shift, slope, penalty * float(scores.std()))
        names = ("outlier_shift", "outlier_slope", "outlier_penalty")
        candidate = scheme.model_copy(update=dict(zip(names, terms, strict=True)))
        birds, others = likelihoods.error_rates(
            likelihoods.best(scores - outlier_penalties(likelihoods.logliks, candidate))
        )
        if others < lowest and birds <= among_birds + _HARMLESS:
            best, lowest = candidate, others
    return best
