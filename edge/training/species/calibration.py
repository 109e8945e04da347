"""Fitting the fusion and the default thresholds on held-out audio."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.species.cnn import Cnn
from edge.detectors.species.frontend import Ear
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.models import Fusion
from edge.detectors.species.predictors import Context
from edge.models.runner import Floats
from edge.pipeline.incidents import confidence_of, logit_of
from edge.training.species.logistic import Doubles, newton_step
from edge.training.species.trials import Kind, Trial

# Near those fitted on European species. A fit is drawn towards them; with scant validation they stay.
_HMM_WEIGHTS = {"bias": -7.2, "hmm_lead": 3.0, "hmm_ratio": 1.0, "hmm_fit": 0.4, "hmm_trust": 4.0}
_CNN_WEIGHTS = {"bias": 0.5, "hmm_lead": 1.5, "hmm_ratio": 0.1, "cnn_window": 0.5, "cnn_recent": 0.6}
# Models that have met few species and no stranger take any bird for one of their own, and no validation
# can show it. They get weights that ask for much song and a close fit to the HMMs.
_WARY_HMM_WEIGHTS = _HMM_WEIGHTS | {"bias": -8.0}
_WARY_CNN_WEIGHTS = {
    **{"bias": -5.3, "hmm_lead": 2.25, "hmm_ratio": 0.55, "hmm_fit": 0.2, "hmm_trust": 2.0},
    **{"cnn_window": 0.25, "cnn_recent": 0.3},
}
_FEW_SPECIES = 12
_RIDGE = 2.0
_FEWEST_RECORDINGS = 12
_ROUNDS = 25
_SHARPNESS = 5.0

_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
_LEAST_PRECISION = 0.88
_MOST_OTHERS_ALERTING = 0.1
_MOST_INCIDENTS_AN_HOUR = 2.0
_MARGIN = 0.7  # log-odds


@dataclass(frozen=True)
class Judged:
    """A trial, as the cues [windows, species, cues] that the node would find in it."""

    kind: Kind
    dataset: int
    seconds: float
    truth: Doubles
    cues: Doubles


@dataclass(frozen=True)
class Outcome:
    """What a threshold does on validation."""

    threshold: float
    recordings: int
    named: int
    wrong: int
    others: Sequence[tuple[int, int]]
    """For each dataset of other sounds: the clips that raised an alert, and all clips."""
    incidents: int
    background_hours: float

    @property
    def acceptable(self) -> bool:
        return (
            self.named >= _LEAST_PRECISION * (self.named + self.wrong)
            and all(alerting <= _MOST_OTHERS_ALERTING * clips for alerting, clips in self.others)
            and self.incidents <= _MOST_INCIDENTS_AN_HOUR * self.background_hours
        )

    def __str__(self) -> str:
        if not self.recordings:
            return (
                "No species had a second source to hold out, so the calibration is the usual one, unchecked."
            )
        parts = [f"{self.named} of {self.recordings} recordings are named, with {self.wrong} wrong names"]
        parts += [
            f"{alerting} of {clips} clips of other sounds raise an alert" for alerting, clips in self.others
        ]
        if self.background_hours:
            parts.append(
                f"{self.background_hours * 60:.0f} min of background raise {self.incidents} incident(s)"
            )
        return f"On held-out sources, at confidence {self.threshold:g}: {'; '.join(parts)}."


@dataclass(frozen=True)
class Calibration:
    fusion: Fusion
    thresholds: dict[str, float]
    outcome: Outcome
    examples: dict[str, Floats]
    """For each species, its best log-odds in each of its held-out recordings."""


def calibrate(hmms: HmmSet, cnn: Cnn | None, trials: Iterable[Trial], met_strangers: bool) -> Calibration:
    """The models must not have been trained on the trials."""
    wary = not met_strangers and len(hmms.labels) < _FEW_SPECIES
    if cnn:
        usual = _WARY_CNN_WEIGHTS if wary else _CNN_WEIGHTS
    else:
        usual = _WARY_HMM_WEIGHTS if wary else _HMM_WEIGHTS
    names, weights = tuple(usual), np.array(list(usual.values()))
    judged = judge(hmms, cnn, trials, names)
    if not wary:
        weights = fit_weights(judged, weights)
    scores = [(trial.cues @ weights).max(axis=0, initial=-np.inf) for trial in judged]
    floors = _over_background(judged, scores, len(hmms.labels))
    # Judged without the floors: fitted on this very background, they would hide its incidents.
    outcomes = [_outcome(judged, scores, threshold) for threshold in _THRESHOLDS]
    outcome = next((outcome for outcome in outcomes if outcome.acceptable), outcomes[-1])
    birds = [(trial, score) for trial, score in zip(judged, scores, strict=True) if trial.kind == "bird"]
    examples = {
        label: np.array([score[i] for trial, score in birds if trial.truth[i]], np.float32)
        for i, label in enumerate(hmms.labels)
    }
    return Calibration(
        Fusion(dict(zip(names, weights.round(4).tolist(), strict=True))),
        {label: max(outcome.threshold, floor) for label, floor in zip(hmms.labels, floors, strict=True)},
        outcome,
        {label: logits for label, logits in examples.items() if len(logits)},
    )


def judge(hmms: HmmSet, cnn: Cnn | None, trials: Iterable[Trial], names: Sequence[str]) -> list[Judged]:
    ear, context = Ear(hmms, cnn), Context(len(hmms.labels))
    judged = []
    for trial in trials:
        moments = [each for heard in (*ear.push(trial.samples), *ear.flush()) for each in context.push(heard)]
        cues = np.array([[moment.cues[name] for name in names] for moment in moments], np.float64)
        cues = cues.reshape(len(moments), len(names), len(hmms.labels)).transpose(0, 2, 1)
        truth = np.array([label in trial.species for label in hmms.labels], np.float64)
        judged.append(Judged(trial.kind, trial.dataset, len(trial.samples) / RATE_HZ, truth, cues))
    return judged


def fit_weights(judged: Sequence[Judged], usual: Doubles) -> Doubles:
    """Calibrate each trial's best window for each species: a label says nothing of the others."""
    judged = [trial for trial in judged if len(trial.cues)]
    if sum(trial.kind == "bird" for trial in judged) < _FEWEST_RECORDINGS:
        return usual
    cues = np.concatenate([trial.cues for trial in judged])
    truth = np.concatenate([trial.truth for trial in judged])
    owner = np.repeat(np.arange(len(judged)), [len(trial.cues) for trial in judged])
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    weights = usual.copy()
    for _ in range(_ROUNDS):
        logits = cues @ weights
        best = np.maximum.reduceat(logits, starts)
        # Near-best windows share the blame, or the steps would jump between them for ever.
        shares = np.exp(_SHARPNESS * (logits - best[owner]))
        shares /= np.add.reduceat(shares, starts)[owner]
        inputs = np.add.reduceat(cues * shares[..., None], starts).reshape(-1, len(usual))
        weights -= 0.7 * newton_step(inputs, best.ravel(), truth, _RIDGE, weights - usual)
    return weights


def _over_background(judged: Sequence[Judged], scores: Sequence[Doubles], species: int) -> list[float]:
    """For each species, a confidence that the background stays under.

    False alerts gather on a few species, such as an owl that a gibbon resembles.
    """
    worst = np.full(species, -np.inf)
    for trial, score in zip(judged, scores, strict=True):
        if trial.kind == "background":
            worst = np.maximum(worst, score)
    return [min(round(confidence_of(logit + _MARGIN), 2), _THRESHOLDS[-1]) for logit in worst]


def _outcome(judged: Sequence[Judged], scores: Sequence[Doubles], threshold: float) -> Outcome:
    alerts = [(trial, score >= logit_of(threshold)) for trial, score in zip(judged, scores, strict=True)]
    birds = [(int(hits @ trial.truth), int(hits.sum())) for trial, hits in alerts if trial.kind == "bird"]
    others: dict[int, list[bool]] = {}
    for trial, hits in alerts:
        if trial.kind == "other":
            others.setdefault(trial.dataset, []).append(bool(hits.any()))
    return Outcome(
        threshold,
        recordings=len(birds),
        named=sum(right for right, _ in birds),
        wrong=sum(raised - right for right, raised in birds),
        others=[(sum(alerting), len(alerting)) for alerting in others.values()],
        incidents=sum(int(hits.sum()) for trial, hits in alerts if trial.kind == "background"),
        background_hours=sum(trial.seconds for trial in judged if trial.kind == "background") / 3600,
    )
