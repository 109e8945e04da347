"""Confidences and default thresholds, from validation audio heard by the int8 listener."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from edge.audio.samples import RATE_HZ, Samples
from edge.datasets.clips import Clip
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.evidence import Listener
from edge.detectors.kinds import THREATS
from edge.detectors.sounds.labels import AMBIENT
from edge.models.runner import Floats
from edge.system.progress import track
from edge.training import augment
from edge.training.sounds.conditions import MOST_LOSS_DB_PER_KHZ, Conditions
from edge.training.sounds.decoys import noise
from edge.training.sounds.sources import recorded

# In log-odds. An hour of validation audio says little about a year in another forest.
_MARGIN = 1.0
_LOOK_ALIKE_SHARE = 0.01
_THRESHOLDS = (0.5, 0.99)
_UNVALIDATED_THRESHOLD = 0.9
_SCENE = 8 * RATE_HZ
# Threats are few and matter most, so each is heard in more scenes.
_SCENES_OF_A_THREAT = 8


@dataclass(frozen=True)
class Trials:
    """Each trial is some seconds of validation audio."""

    truth: NDArray[np.str_]
    logits: Floats
    """Shape (trials, labels): the highest in each trial."""
    quiet: NDArray[np.bool_]
    """Whether it is the forest's own sound, in which a threat would be a false alert."""


def run_trials(listener: Listener, clips: Sequence[Clip], conditions: Conditions, seed: int) -> Trials:
    """Backgrounds are heard as they are, and events in scenes made from the waveforms."""
    rng = np.random.default_rng(seed)
    sources = recorded(clips)
    backgrounds = [source.make for source in sources if source.label == BACKGROUND] or [noise]
    truth, logits, quiet = [], [], []
    for source in track(sources, "Validating"):
        is_quiet = source.label in (BACKGROUND, *AMBIENT)
        samples = source.make(rng)
        scenes = [samples]
        if not is_quiet:
            scenes = [
                _scene(samples, backgrounds[rng.integers(len(backgrounds))](rng), conditions, rng)
                for _ in range(_SCENES_OF_A_THREAT if source.label in THREATS else 2)
            ]
        for scene in scenes:
            evidence = listener.push(scene / (2 * np.abs(scene).max())) + listener.flush()
            logits.append(np.max([each.logits for each in evidence], axis=0))
        truth += [source.label] * len(scenes)
        quiet += [is_quiet] * len(scenes)
    table = np.array(logits, np.float32).reshape(len(truth), len(listener.labels))
    return Trials(np.array(truth, str), table, np.array(quiet, bool))


def platt(trials: Trials, label: str, column: int) -> tuple[float, float]:
    """Scale and bias by logistic regression, drawn towards 1 and 0 when examples are few."""
    present = trials.truth == label
    used = present | _lacks(trials, label)
    if not present.any() or present[used].all():
        return 1.0, 0.0
    logits, signs = trials.logits[used, column].astype(float), np.where(present[used], 1, -1)

    def cost(line: NDArray[np.float64]) -> float:
        surprise = np.logaddexp(0, -signs * (line[0] * logits + line[1])).sum()
        return float(surprise + 8 * (line[0] - 1) ** 2 + 0.5 * line[1] ** 2)

    scale, bias = minimize(cost, (1, 0), bounds=((0.3, 3), (None, None))).x
    return round(float(scale), 4), round(float(bias), 4)


def threshold(trials: Trials, label: str, calibrated: Floats) -> float:
    """Clear of all the quiet audio by a margin, and above nearly all other sounds."""
    lacks = _lacks(trials, label)
    if not lacks.any():
        return _UNVALIDATED_THRESHOLD
    limits = []
    # A clip of rain may well hold a bird, so no single clip sets the threshold of an ambient sound.
    if (quiet := lacks & trials.quiet & (label not in AMBIENT)).any():
        limits.append(calibrated[quiet].max() + _MARGIN)
    if (others := lacks & ~quiet).any():
        limits.append(np.quantile(calibrated[others], 1 - _LOOK_ALIKE_SHARE))
    return round(float(np.clip(expit(max(limits)), *_THRESHOLDS)), 3)


def _lacks(trials: Trials, label: str) -> NDArray[np.bool_]:
    """The trials that do not hold the label, as far as is known."""
    lacks: NDArray[np.bool_] = trials.truth != label
    return lacks & (trials.truth != BACKGROUND) if label in AMBIENT else lacks


def _scene(event: Samples, background: Samples, conditions: Conditions, rng: Generator) -> Samples:
    if rng.random() < conditions.reverberant_share:
        event = augment.reverberate(event, rng, augment.log_uniform(rng, 0.3, 3), rng.uniform(-15, 12))
    if rng.random() < conditions.distant_share:
        loss = rng.uniform(0, MOST_LOSS_DB_PER_KHZ)
        event = augment.equalise(event, augment.distance_db(augment.CURVE_HZ, rng, loss))
    at = int(rng.integers(RATE_HZ, 3 * RATE_HZ))
    background = np.resize(background, max(_SCENE, at + len(event)))
    return augment.mix(event, background, rng.uniform(*conditions.snr_db), at)
