"""For each candidate threshold: the false alerts it lets through and the real ones it keeps."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ
from edge.evaluation.thresholds import ReplayedIncident, Timeline
from edge.tuning.suspects import Suspect
from edge.tuning.targets import TunedLabel
from edge.tuning.verdicts import Verdicts

SITE_EXAMPLES = "real ones from your site"
MODEL_EXAMPLES = "examples that came with the model"

# Numbers that read well in a YAML file, finer near 1 where the odds change fast.
_CANDIDATES = (
    *(n / 100 for n in range(1, 100)),
    *(n / 1000 for n in range(955, 1000)),
    *(n / 10_000 for n in range(9991, 10_000)),
)
# A confidence in a message or a sheet is rounded; a threshold must clear what it may have been.
_ROUNDING = 0.0005
# A node that is always in an incident raises few new ones, and so would seem to meet any goal.
_MOST_ALARMED = 0.2


@dataclass(frozen=True, eq=False)
class Curve:
    """Every array and `unheard` follow `thresholds`, which rise."""

    thresholds: NDArray[np.float64]
    hours: float
    known_false: NDArray[np.int64]
    unheard: Sequence[NDArray[np.float64]]
    """The confidence of each incident that nobody has listened to."""
    examples: Mapping[str, NDArray[np.float64]]
    """The confidences of real sounds, by where they come from."""
    lowest_known: float
    """Below this threshold, the counts cannot be trusted."""
    baseline: float
    """Where tuning starts: today's threshold, or lower if that has silenced a suspect found to be real."""

    def index(self, threshold: float) -> int:
        return int(np.searchsorted(self.thresholds, threshold))

    def alerts(self, unheard_below: float = np.inf) -> NDArray[np.int64]:
        """Those known to be false, and the unheard ones under a confidence."""
        return self.known_false + np.array([(each < unheard_below).sum() for each in self.unheard], np.int64)

    def found(self, source: str) -> NDArray[np.int64]:
        return np.asarray((self.examples[source] >= self.thresholds[:, None]).sum(axis=1))


def make_curve(
    target: TunedLabel,
    timeline: Timeline,
    answers: Sequence[Suspect],
    verdicts: Verdicts,
    all_false: bool = False,
) -> Curve:
    """`all_false` takes every unanswered incident in the recordings as a false alert."""
    current = target.rule.threshold
    thresholds = sorted({current, target.default, *(t for t in _CANDIDATES if t >= target.lowest)})
    answered = _answered(timeline, target, answers)
    said_real = sorted((incident for incident, real in answered.items() if real), key=lambda i: i.start)
    said_false = sorted((incident for incident, real in answered.items() if not real), key=lambda i: i.start)
    judged = [verdict for verdict in verdicts.items if verdict.label.casefold() == target.label.casefold()]
    false_verdicts = np.array([verdict.confidence + _ROUNDING for verdict in judged if not verdict.real])

    known_false, unheard = [], []
    for threshold in thresholds:
        others = [i for i in timeline.incidents(threshold) if not _covering(said_real, i.peak)]
        unsure = [i.confidence for i in others if not (all_false or _covering(said_false, i.peak))]
        known_false.append(len(others) - len(unsure) + int((false_verdicts >= threshold).sum()))
        unheard.append(np.array(unsure))

    site = [i.confidence for i in said_real] + [verdict.confidence for verdict in judged if verdict.real]
    examples = {SITE_EXAMPLES: np.array(site), MODEL_EXAMPLES: np.array(target.examples)}
    findable = [i.confidence for i in said_real if i.confidence >= target.default]
    baseline = max(t for t in thresholds if t <= min([current, *findable]))
    if verdicts.items:  # they exist only for what was over the threshold in force
        lowest_known = current
    else:
        lowest_known = min([current, *(t for t in thresholds if timeline.share_alarmed(t) <= _MOST_ALARMED)])
    return Curve(
        np.array(thresholds),
        timeline.hours + verdicts.hours,
        np.array(known_false, np.int64),
        unheard,
        {source: confidences for source, confidences in examples.items() if len(confidences)},
        min(lowest_known, baseline),
        baseline,
    )


def _answered(
    timeline: Timeline, target: TunedLabel, answers: Sequence[Suspect]
) -> dict[ReplayedIncident, bool]:
    """An answer about one moment holds for the whole incident that it was listed for."""
    usual = min(target.rule.threshold, target.default)
    answered: dict[ReplayedIncident, bool] = {}
    for answer in answers:
        second = timeline.position(answer.recording, answer.at_s)
        if answer.label != target.label or second is None:
            continue
        for threshold in (usual, target.lowest):
            if incident := _covering(timeline.incidents(threshold), second, RATE_HZ):
                answered[incident] = bool(answer.real or answered.get(incident))
                break
    return answered


def _covering(
    incidents: Sequence[ReplayedIncident], position: int, slack: int = 0
) -> ReplayedIncident | None:
    index = bisect_right(incidents, position + slack, key=lambda incident: incident.start) - 1
    return incidents[index] if index >= 0 and position <= incidents[index].end else None
