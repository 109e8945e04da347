"""Confidences and default thresholds, from validation audio heard by the int8 listener."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from edge.analysis.scorer import Detector, Waveform
from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.kinds import THREATS
from edge.detectors.sounds.labels import AMBIENT
from edge.evaluation.scorer import score_clips
from edge.pipeline.incidents import confidence_of, logit_of
from edge.training import augment
from edge.training.logistic import fit_logistic
from edge.training.sounds.conditions import MOST_LOSS_DB_PER_KHZ, SHOT_DOUBTS, Conditions
from edge.training.sounds.decoys import noise
from edge.training.sounds.sources import Recorded

SURE_PER_HOUR = {"gunshot": 0.5, "chainsaw": 0.3}
POSSIBLE_PER_HOUR = {"gunshot": 2.5, "chainsaw": 2.0}
"""False alerts of one network, on threat-free audio that it never heard. Each source counts once: its clips
often hold the same woodpecker or engine again and again, which on a node would be one incident."""

# The share of sounds that each other label is taken to have, however many clips of it the data holds.
_PRIOR = 0.05
# In log-odds, where the audio is too short to show a rate.
_MARGIN = 1.0
_MOST_SOURCES_FIRING = 0.1
_JUST_ABOVE = 0.02
_LOOK_ALIKE_SHARE = 0.01
_THRESHOLDS = (0.5, 0.998)
_LOWEST_BY_RATE = 0.2
_UNVALIDATED_THRESHOLD = 0.9
_SCENE = 8 * RATE_HZ
# Threats are few and matter most, so each is heard in more scenes.
_SCENES_OF_A_THREAT = 4


@dataclass(frozen=True)
class Trial:
    """Some seconds of validation audio."""

    truth: str
    group: str
    seconds: float
    logits: Mapping[str, float]
    """The highest of each label."""


@dataclass(frozen=True)
class LabelFit:
    scale: float
    bias: float
    threshold: float
    possible_threshold: float | None
    examples: Floats
    """The calibrated logit of each trial that holds the label."""
    false_alerts: str = ""


def run_trials(detector: Detector, pieces: Sequence[Recorded], conditions: Conditions) -> list[Trial]:
    """Field recordings and backgrounds are heard as they are, and close sounds in scenes."""
    backgrounds = [each for each in pieces if each.label == BACKGROUND] or [Recorded(BACKGROUND, "", noise)]
    heard, audio = [], []
    for index, piece in enumerate(pieces):
        whole = piece.field or piece.label in (BACKGROUND, *AMBIENT)
        for scene in range(_SCENES_OF_A_THREAT if piece.label in THREATS and not whole else 1):
            rng = np.random.default_rng((index, scene))
            under = backgrounds[rng.integers(len(backgrounds))]
            make = partial(piece.make, rng) if whole else partial(_scene, piece, under, conditions, rng)
            heard.append(piece)
            audio.append(Waveform(make))
    trials = []
    for piece, each in zip(heard, score_clips(detector, audio), strict=True):
        logits = dict(zip(each.evidence.labels, each.evidence.scores.tolist(), strict=True))
        trials.append(Trial(piece.label, piece.group, each.seconds, logits))
    return trials


def fit_label(trials: Sequence[Trial], label: str) -> LabelFit:
    """Platt's scaling, and thresholds: at their stated rates, or else clear of nearly all other sounds."""
    truth = np.array([each.truth for each in trials], str)
    logits = np.array([each.logits[label] for each in trials])
    present = truth == label
    # A background may hold birds or rain, unmarked.
    unknown = (BACKGROUND,) if label in AMBIENT else tuple(SHOT_DOUBTS) if label == "gunshot" else ()
    lacks = ~present & ~np.isin(truth, unknown)
    scale, bias = 1.0, 0.0
    if present.any() and lacks.any():
        used = present | lacks
        weights, bias = fit_logistic(logits[used, None], present[used], 16, prior=1, bias_ridge=1)
        if label not in THREATS:
            bias += logit_of(_PRIOR) - logit_of(float(present[used].mean()))
        scale, bias = round(max(float(weights[0]), 0.3), 4), round(bias, 4)

    def confidence(logit: float, lowest: float) -> float:
        return round(min(max(confidence_of(logit * scale + bias), lowest), _THRESHOLDS[1]), 3)

    fit = LabelFit(scale, bias, _UNVALIDATED_THRESHOLD, None, (logits[present] * scale + bias).astype("f4"))
    # A clip of rain may well hold a bird, so no single clip sets the threshold of an ambient sound.
    quiet = lacks & np.isin(truth, (BACKGROUND, *AMBIENT)) & (label not in AMBIENT)
    others = lacks & ~quiet
    limits = [float(np.quantile(logits[others], 1 - _LOOK_ALIKE_SHARE))] if others.any() else []
    if not quiet.any():
        return replace(fit, threshold=confidence(limits[0], _THRESHOLDS[0])) if limits else fit
    worst: dict[str, float] = {}
    for each in compress(trials, quiet):
        worst[each.group] = max(each.logits[label], worst.get(each.group, -np.inf))
    peaks = sorted(worst.values(), reverse=True)
    hours = sum(each.seconds for each in compress(trials, quiet)) / 3600

    def at_rate(per_hour: float) -> float:
        # The highest few lie far apart, so a part of a false alert counts too.
        allowed = min(per_hour * hours, _MOST_SOURCES_FIRING * len(peaks))
        return float(np.interp(allowed * (allowed >= 1), range(len(peaks)), peaks)) + _JUST_ABOVE

    sure, lowest = at_rate(SURE_PER_HOUR.get(label, 0)), _LOWEST_BY_RATE
    if sure > peaks[0]:
        sure, lowest = max([*limits, peaks[0] + _MARGIN / scale]), _THRESHOLDS[0]
    fit = replace(fit, threshold=confidence(sure, lowest))
    if label not in THREATS:
        return fit
    possible = min(confidence(at_rate(POSSIBLE_PER_HOUR[label]), 0.05), fit.threshold)
    fired = [int((logits[quiet] * scale + bias >= logit_of(t)).sum()) for t in (fit.threshold, possible)]
    return replace(
        fit, possible_threshold=possible, false_alerts=f"{fired[0]} / {fired[1]} clips in {hours:.1f} h"
    )


def _scene(piece: Recorded, under: Recorded, conditions: Conditions, rng: np.random.Generator) -> Samples:
    foreground = piece.make(rng)
    if rng.random() < conditions.reverberant_share:
        decay_s = augment.log_uniform(rng, 0.3, 3)
        foreground = augment.reverberate(foreground, rng, decay_s, direct_db=rng.uniform(-15, 12))
    if rng.random() < conditions.distant_share:
        loss = rng.uniform(0, MOST_LOSS_DB_PER_KHZ)
        foreground = augment.equalise(foreground, augment.distance_db(augment.CURVE_HZ, rng, loss))
    at = int(rng.integers(RATE_HZ, 3 * RATE_HZ))
    background = np.resize(under.make(rng), max(_SCENE, at + len(foreground)))
    return augment.mix(foreground, background, rng.uniform(*conditions.snr_db), at)
