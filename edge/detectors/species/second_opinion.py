"""A user's BirdNET-format model as the second opinion, within a budget of audio."""

from dataclasses import dataclass, replace

import numpy as np

from edge.audio.history import History
from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.evidence import Evidence
from edge.detectors.species.birdnet import BirdNet
from edge.detectors.species.predictors import LOOK_AHEAD_S
from edge.detectors.species.settings import SecondOpinion
from edge.models.runner import Floats

# For a species that both know: log-odds = guest × its logit + own × our best since its last turn + bias.
# Fitted for BirdNET 2.4 on held-out recordings and mixes of them.
_GUEST_WEIGHT = 0.7
_OWN_WEIGHT = 0.35
_BIAS = 2.2
_OWN_LIMITS = (-9.0, 3.0)
# What a species that the guest has just confirmed is worth in the choice of its next window.
_CONFIRMED_WORTH = 0.2


@dataclass(frozen=True, slots=True)
class _Candidate:
    worth: float
    evidence: Evidence
    audio: Samples


class Guest:
    """Keeps the best window since the model's last turn, and asks about it when the next turn comes.

    Its labels are the bundle's species, then the birds that only the model knows.
    """

    def __init__(self, settings: SecondOpinion, species: tuple[str, ...]) -> None:
        self._model = BirdNet(settings, always=species)
        self.common_names = self._model.common_names
        self.labels = tuple(dict.fromkeys((*species, *self.common_names)))
        self.windows = 0
        index = {label: i for i, label in enumerate(self.labels)}
        self._columns = np.array([index[label] for label in self.common_names], np.intp)
        self._shared = np.array([label in self.common_names for label in species])
        self.period = self._model.window / settings.max_share
        self.reach = round(LOOK_AHEAD_S * RATE_HZ) + self._model.window
        """How much further back than our own CNN it listens, since it hears only judged windows."""
        self._restart()

    def _restart(self) -> None:
        self._best: _Candidate | None = None
        self._last_turn = 0
        self._own = np.full(len(self._shared), -np.inf, np.float32)
        self._novelty = np.ones(len(self._shared))

    def widen(self, evidence: Evidence) -> Evidence:
        """Our own evidence over all the labels. On species that the model knows, it waits for the model."""
        logits = np.where(self._shared, -np.inf, evidence.logits)
        return replace(evidence, logits=self._padded(logits), hmm_scores=self._padded_scores(evidence))

    def offer(self, evidence: Evidence, salience: float, history: History, now: int) -> None:
        """Clear windows come first, above all those of a suspected species not yet confirmed."""
        self._own = np.maximum(self._own, evidence.logits)
        suspected = 0.5 + 0.5 * np.tanh(evidence.logits / 2)
        worth = salience**0.5 * (0.3 + float(suspected @ self._novelty))
        if self._best is None or worth > self._best.worth:
            centred = (evidence.start + evidence.end - self._model.window) // 2
            start = max(min(centred, now - self._model.window), 0)
            end = min(start + self._model.window, now)
            self._best = _Candidate(
                worth, replace(evidence, start=start, end=end), history.between(start, end)
            )

    def turn(self, now: int, last: bool) -> list[Evidence]:
        """At the end of a stream half a period will do, and a stream of any length gets one turn."""
        waited = now - self._last_turn
        due = waited >= self.period or (last and (not self._last_turn or waited >= self.period / 2))
        evidence = []
        if due and self._best:
            evidence.append(self._ask(self._best))
            self._best, self._last_turn = None, now
            self._own.fill(-np.inf)
        if last:
            self._restart()
        return evidence

    def _ask(self, candidate: _Candidate) -> Evidence:
        self.windows += 1
        logits = np.full(len(self.labels), -np.inf, np.float32)
        logits[self._columns] = self._model.logits(candidate.audio)
        ours = logits[: len(self._shared)]
        ours[:] = _GUEST_WEIGHT * ours + _OWN_WEIGHT * np.clip(self._own, *_OWN_LIMITS) + _BIAS
        self._novelty = np.where(ours > 0, _CONFIRMED_WORTH, np.sqrt(self._novelty))
        return replace(candidate.evidence, logits=logits, hmm_scores=self._padded_scores(candidate.evidence))

    def _padded(self, values: Floats) -> Floats:
        padded = np.full(len(self.labels), -np.inf, np.float32)
        padded[: len(values)] = values
        return padded

    def _padded_scores(self, evidence: Evidence) -> Floats | None:
        return None if evidence.hmm_scores is None else self._padded(evidence.hmm_scores)
