"""Fitting the fusion and the default thresholds, on audio that the bundle's own models never heard."""

import random
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from edge.analysis.scorer import Detector, Waveform
from edge.audio.samples import RATE_HZ, Doubles, Floats, Samples
from edge.datasets.clips import Clip
from edge.detectors.evidence import Evidence
from edge.detectors.species.frontend import SpeciesFrontend, SpeciesStep
from edge.detectors.species.models import SpeciesModels
from edge.detectors.species.predictors import RecentContext
from edge.evaluation.scorer import ScoredClip, score_clips
from edge.evaluation.species.det import Flags
from edge.evaluation.species.field import truth_of
from edge.evaluation.species.scores import Mix, load_mix
from edge.evaluation.thresholds import LabelScores, Timeline
from edge.pipeline.incidents import confidence_of, logit_of
from edge.pipeline.rules import default_rule
from edge.training.corpus import Corpus
from edge.training.hmm.recordings import with_surroundings
from edge.training.logistic import fit_logistic
from edge.training.species.roles import AMBIENCE, FIELD, FOCAL, OTHER

# Near those fitted on European species. A fit is drawn towards them; with scant validation they stay.
_HMM_WEIGHTS = {"bias": -7.2, "hmm_lead": 3.0, "hmm_ratio": 1.0, "hmm_fit": 0.4, "hmm_trust": 4.0}
_CNN_WEIGHTS = {"bias": -2.1, "hmm_standing": 1.4, "hmm_rank": 0.3, "hmm_fit": 0.1}
_CNN_WEIGHTS |= {"cnn_window": 0.55, "cnn_share": 1.75, "cnn_rejected": -0.45}
_WARY_HMM_WEIGHTS = _HMM_WEIGHTS | {"bias": -8.0}
_WARY_CNN_WEIGHTS = {"bias": -5.3, "hmm_lead": 2.3, "hmm_ratio": 0.55, "hmm_fit": 0.2, "hmm_trust": 2.0}
_WARY_CNN_WEIGHTS |= {"cnn_window": 0.45, "cnn_recent": 0.55}
_FEWEST_RECORDINGS = 12
_SHARPNESS = 5.0
# Fitted freely to the best recorded species, a CNN's fusion would suit neither thin nor faint ones.
_RIDGE, _CNN_RIDGE = 2.0, 500.0
_LOWEST, _HIGHEST = 0.5, 0.9
# Each limit forgives one error, or in a small set the worst clip alone would set the threshold.
_MOST_WRONG_NAMES, _MOST_OTHERS_ALERTING, _MOST_INCIDENTS_AN_HOUR = 0.1, 0.1, 1.0
_MARGIN = 0.7  # log-odds

_SCENE, _MOST_SCENES = "scene", 48


@dataclass(frozen=True)
class ValidationSet:
    """Clips of one role. Each has the predictors [windows, species, predictors] that a node finds in it."""

    role: str
    truth: Flags
    predictors: Sequence[Floats]
    clips: Sequence[ScoredClip[Waveform]]

    def logits(self, weights: Doubles) -> Doubles:
        """Shape (clips, species): the best window's."""
        return np.array([(each @ weights).max(axis=0, initial=-np.inf) for each in self.predictors])

    def threshold(self, weights: Doubles) -> float:
        """The lowest that keeps to this role's limit."""
        if self.role == AMBIENCE:
            recordings = (
                LabelScores(c.evidence.windows, (own @ weights).max(1), round(c.seconds * RATE_HZ), c.seconds)
                for c, own in zip(self.clips, self.predictors, strict=True)
            )
            timeline = Timeline(recordings, default_rule("species", _LOWEST))
            allowed = _MOST_INCIDENTS_AN_HOUR * timeline.hours + 1
            too_many = len(timeline.incidents(_LOWEST)) > allowed
            return timeline.threshold_for(allowed / timeline.hours) if too_many else _LOWEST
        logits = self.logits(weights)
        wrong = np.sort(logits.max(axis=1) if self.role == OTHER else logits[~self.truth])[::-1]
        names = logits.size - np.sort(logits, axis=None).searchsorted(wrong)
        most = _MOST_OTHERS_ALERTING * len(logits) if self.role == OTHER else _MOST_WRONG_NAMES * names
        return confidence_of(wrong[np.arange(len(wrong)) > most].max(initial=logit_of(_LOWEST / 2)))

    def outcome(self, weights: Doubles, threshold: float) -> str:
        alerts = self.logits(weights) >= logit_of(threshold)
        if not self.truth.any():
            return f"{alerts.any(axis=1).sum()} of {len(alerts)} {self.role} clips raise an alert"
        right, wrong = (alerts & self.truth).sum(), (alerts & ~self.truth).sum()
        return f"{right} of {self.truth.sum()} birds in {self.role} clips are named, with {wrong} wrong"


def usual_weights(has_cnn: bool, wary: bool) -> dict[str, float]:
    """Models that have met few species and no stranger take any bird for one of their own, and no
    validation can show it. `wary` weights ask for much song and a close fit to the HMMs.
    """
    if wary:
        return _WARY_CNN_WEIGHTS if has_cnn else _WARY_HMM_WEIGHTS
    return _CNN_WEIGHTS if has_cnn else _HMM_WEIGHTS


def validate(models: SpeciesModels, validation: Corpus, seed: int) -> list[ValidationSet]:
    """Hear the held-out clips, and scenes made of them, for the predictors that `models.fusion` names."""
    detector, sets = Detector.of(partial(_PredictorListener, models), secrets.token_hex()), []
    shape = (-1, len(models.hmms.labels), len(models.fusion.weights))
    for role, trials in _trials(validation, seed):
        if scored := score_clips(detector, [Waveform(make) for _, make in trials]):
            truth = np.array([truth_of(clips, models.hmms.labels).any(axis=0) for clips, _ in trials])
            predictors = [each.evidence.logits.reshape(shape) for each in scored]
            sets.append(ValidationSet(role, truth, predictors, scored))
    return sets


def fit_weights(sets: Sequence[ValidationSet], usual: Doubles, has_cnn: bool = False) -> Doubles:
    """Calibrate each clip's best window for each species: a label says nothing of the other windows."""
    if sum(len(each.truth) for each in sets if each.role == FOCAL) < _FEWEST_RECORDINGS:
        return usual
    heard = [pair for each in sets for pair in zip(each.predictors, each.truth, strict=True) if len(pair[0])]
    weights, truth = usual, np.concatenate([truth for _, truth in heard])
    ridges = [_RIDGE, *[_CNN_RIDGE if has_cnn else _RIDGE] * (len(usual) - 1)]  # the bias comes first
    for _ in range(6):
        # Near-best windows share the blame, or the fit would jump between them for ever.
        best = [np.einsum("ws,wsp->sp", softmax(_SHARPNESS * own @ weights, axis=0), own) for own, _ in heard]
        weights, _ = fit_logistic(np.concatenate(best), truth, ridges, prior=usual, bias_ridge=1e9)
    return weights


def choose_thresholds(
    sets: Sequence[ValidationSet], weights: Doubles, species: int, lowest: float = _LOWEST
) -> tuple[list[float], str]:
    """The lowest that keeps to every limit, for each species, and a sentence on what it does."""
    sets = [each for each in sets if each.role != _SCENE]
    limits = [each.threshold(weights) for each in sets if each.role in (OTHER, AMBIENCE)]
    if birds := [each for each in sets if each.role in (FOCAL, FIELD)]:  # pooled, as field names are few
        truth, predictors = np.vstack([b.truth for b in birds]), [p for b in birds for p in b.predictors]
        limits.append(ValidationSet(FOCAL, truth, predictors, []).threshold(weights))
    least = min(np.ceil(100 * max([lowest, *limits]) - 1e-9) / 100, _HIGHEST)
    # False alerts gather on a few species, such as an owl that a gibbon resembles.
    ambience = [each.logits(weights) for each in sets if each.role == AMBIENCE]
    worst = np.vstack([np.full(species, -np.inf), *ambience]).max(axis=0)
    outcomes = "; ".join(each.outcome(weights, least) for each in sets)
    text = f"On held-out sources, at confidence {least:g}: {outcomes}." if sets else "Nothing was held out."
    return expit(worst + _MARGIN).clip(least, _HIGHEST).round(2).tolist(), text


class _PredictorListener:
    """Gives each species' predictors in place of logits, so that one hearing serves any weights."""

    def __init__(self, models: SpeciesModels) -> None:
        self._names = list(models.fusion.weights)
        self.labels = tuple(f"{label} {name}" for label in models.hmms.labels for name in self._names)
        self._frontend = SpeciesFrontend(models.hmms, models.cnn)
        self._context = RecentContext(len(models.hmms.labels))

    def push(self, samples: Samples) -> list[Evidence]:
        return self._evidence(self._frontend.push(samples))

    def flush(self) -> list[Evidence]:
        return self._evidence(self._frontend.flush())

    def _evidence(self, steps: Sequence[SpeciesStep]) -> list[Evidence]:
        judged = [(each.window, each.values) for step in steps for each in self._context.push(step)]
        return [Evidence(w.start, w.end, 0, np.ravel([v[n] for n in self._names], "F")) for w, v in judged]


def _trials(validation: Corpus, seed: int) -> Iterator[tuple[str, list[tuple[Mix, Callable[[], Samples]]]]]:
    """Without the scenes, the fusion would learn that a bird sings alone and without a pause."""
    birds, ambience = validation.clips(FOCAL), validation.clips(AMBIENCE)
    field = [clip for clip in validation.clips(FIELD) if clip.label]
    others = [(OTHER, each.clips) for each in validation.datasets if each.role == OTHER]
    for role, clips in [(FOCAL, birds), (FIELD, field), *others, (AMBIENCE, ambience)]:
        yield role, [([clip], partial(with_surroundings, clip)) for clip in clips]
    rng = random.Random(seed)
    pairs = [rng.sample(birds, 2) for _ in range(min(len(birds) // 2, _MOST_SCENES))]
    yield _SCENE, [(pair, partial(load_mix, pair)) for pair in pairs]
    yield _SCENE, [([bird], partial(_visit, bird, rng.choice(ambience))) for bird, _ in pairs if ambience]


def _visit(bird: Clip, ambience: Clip) -> Samples:
    """8 s of the bird, 14 dB over half a minute of ambience."""
    song, scene = load_mix([bird])[: 8 * RATE_HZ], np.resize(load_mix([ambience]), 32 * RATE_HZ)
    scene *= 0.2 * song.std() / (scene.std() + 1e-20)
    scene[12 * RATE_HZ :][: len(song)] += song
    return scene
