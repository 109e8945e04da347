"""The figures of a set of verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.dsp.tracks.track import Floats
from edge.evaluation.classification import wilson_interval
from edge.evaluation.species.det import ErrorRate, Flags, Trials, equal_error_rate, error_rate
from edge.evaluation.species.verdicts import Verdict


@dataclass(frozen=True)
class Share:
    hits: int
    total: int

    def __str__(self) -> str:
        if not self.total:
            return "0/0"
        low, high = wilson_interval(self.hits, self.total)
        return f"{self.hits}/{self.total} = {self.hits / self.total:.1%} ({low:.0%} to {high:.0%})"


@dataclass(frozen=True, eq=False)
class Ranking:
    """How well one kind of score finds the species. Arrays are (recordings, species)."""

    scores: Floats
    truth: Flags
    error: ErrorRate

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], species: Sequence[str], hmm: bool = False) -> Self:
        scores = np.array([verdict.hmm_scores if hmm else verdict.scores for verdict in verdicts])
        truth = np.array([[label in verdict.labels for label in species] for verdict in verdicts])
        groups = np.array([verdict.group for verdict in verdicts])
        return cls(scores, truth, error_rate(Trials.of(scores, truth, groups)))

    @property
    def found(self) -> Flags:
        """The true species that are among the best k of a recording with k. A tie counts against."""
        birds = self.truth.sum(1)
        rivals = np.sort(np.pad(self.scores, ((0, 0), (1, 0)), constant_values=-np.inf))
        return np.asarray(self.truth & (self.scores > rivals[np.arange(len(birds)), -1 - birds][:, None]))

    @property
    def top(self) -> Share:
        return Share(int(self.found.sum()), int(self.truth.sum()))

    def species_eer(self, column: int) -> float:
        return equal_error_rate(Trials.of(self.scores[:, [column]], self.truth[:, [column]]))


def alert_shares(verdicts: Sequence[Verdict]) -> tuple[Share, Share]:
    """Recall and precision, over pairs of recording and species."""
    right = sum(len(set(verdict.incidents) & set(verdict.labels)) for verdict in verdicts)
    present = sum(len(verdict.labels) for verdict in verdicts)
    return Share(right, present), Share(right, sum(len(set(verdict.incidents)) for verdict in verdicts))


def misnamed(verdicts: Sequence[Verdict]) -> Share:
    """The recordings that raise an alert for a species other than their own."""
    return Share(sum(bool(set(v.incidents) - set(v.labels)) for v in verdicts), len(verdicts))


@dataclass(frozen=True)
class SpeciesRow:
    species: str
    recordings: int
    elements: int
    hmm_eer: float
    hmm_top_1: int
    eer: float
    top_1: int
    alerted: int
    wrong_alerts: int


def species_rows(
    verdicts: Sequence[Verdict], elements: dict[str, int], hmm: Ranking, system: Ranking
) -> list[SpeciesRow]:
    """A row for each species of `elements`, which is in the order of the scores."""
    hmm_found, found, rows = hmm.found.sum(0).tolist(), system.found.sum(0).tolist(), []
    for s, (label, count) in enumerate(elements.items()):
        alerts = [label in verdict.labels for verdict in verdicts if label in verdict.incidents]
        ranks = (hmm.species_eer(s), hmm_found[s], system.species_eer(s), found[s])
        recordings = int(system.truth[:, s].sum())
        rows.append(SpeciesRow(label, recordings, count, *ranks, alerts.count(True), alerts.count(False)))
    return rows
