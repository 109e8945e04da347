"""The threshold that meets a goal for false alerts, as far as the evidence and the real sounds allow."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from edge.pipeline.incidents import confidence_of, logit_of
from edge.tuning.curve import MODEL_EXAMPLES, Curve
from edge.tuning.targets import TunedLabel

# With no false alert in three times the goal's interval, the goal holds with 95% confidence.
PROOF_INTERVALS = 3

# Of the real sounds that the default threshold finds, the share that a new one must still find.
KEEP_ON_SUSPICION = 0.9
KEEP_ON_KNOWLEDGE = 0.5
# The same two limits for a label with too few examples, as log-odds above the default.
_RISE_ON_SUSPICION = 1.0
_RISE_ON_KNOWLEDGE = 3.0
_ENOUGH_EXAMPLES = 20


@dataclass(frozen=True)
class Choice:
    threshold: float
    enough_audio: bool
    maybe_real: int
    """Unheard incidents that are too sure to be silenced on suspicion; the threshold ignores them."""
    held_back: bool
    """The goal needs a threshold that would leave the node half deaf."""


def choose(target: TunedLabel, curve: Curve, force: bool = False) -> Choice:
    """The lowest threshold that meets the goal. `force` lifts the limit on known false alerts only."""
    expected = target.goal.per_hour * curve.hours
    enough_audio = expected >= PROOF_INTERVALS
    # A threshold set just above the (k + 1)th surest false alert lets k + 1 through on new audio,
    # on average, and not the k that it lets through here.
    allowed = max(math.floor(expected + 1e-9) - 1, 0)
    suspicion_limit = _highest(target, curve, KEEP_ON_SUSPICION, _RISE_ON_SUSPICION)
    limit = _highest(target, curve, KEEP_ON_KNOWLEDGE, _RISE_ON_KNOWLEDGE)
    last = len(curve.thresholds) - 1 if force else curve.index(limit)

    # What may be real is no reason to raise a threshold, but it is a reason not to lower one.
    lower = curve.thresholds < curve.baseline
    counts = np.where(lower, curve.alerts(), curve.alerts(unheard_below=suspicion_limit))
    # Lowering a threshold can merge incidents, so that there are fewer: count the most at or above it.
    counts = np.maximum.accumulate(counts[::-1])[::-1]
    may_lower = enough_audio and counts[last] <= allowed
    first = curve.index(curve.lowest_known if may_lower else curve.baseline)
    # If the goal is out of reach, go no higher than silences something.
    index = first + int(np.argmax(counts[first:] <= max(allowed, counts[last])))
    return Choice(
        float(curve.thresholds[index]),
        enough_audio,
        maybe_real=int((curve.unheard[index] >= suspicion_limit).sum()),
        held_back=bool(counts[index] > allowed),
    )


def upper_rate_per_hour(alerts: int, hours: float) -> float:
    """The highest rate that fits this count, at 95% confidence, if alerts come independently."""
    return float(gammaincinv(alerts + 1, 0.95)) / hours


def _highest(target: TunedLabel, curve: Curve, keep: float, rise: float) -> float:
    """The highest threshold that keeps this share of each set of examples; never below the baseline.

    It is measured from the model's default, so that tuning again and again cannot creep upwards.
    """
    default = curve.index(target.default)
    safe = np.ones(len(curve.thresholds), bool)
    for source in curve.examples:
        found = curve.found(source)
        safe &= found >= keep * found[default]
    if MODEL_EXAMPLES not in curve.examples or curve.found(MODEL_EXAMPLES)[default] < _ENOUGH_EXAMPLES:
        safe &= curve.thresholds <= confidence_of(logit_of(target.default) + rise)
    return float(curve.thresholds[safe].max(initial=curve.baseline))
