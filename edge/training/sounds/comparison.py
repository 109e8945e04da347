"""What fine-tuning gained and lost, and the refusal of a model that has gone deaf."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge.analysis.scorer import EvidenceTable
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.kinds import THREATS
from edge.pipeline.incidents import logit_of
from edge.system.errors import InputError
from edge.training.sounds.calibrate import LabelFit
from edge.training.sounds.rehearsal import TrainedNetwork
from edge.training.sounds.sources import Recorded

CHECKED_WINDOWS = 400
"""The last of each network's stored windows are never rehearsed, so that they can check the result."""
KEPT_SHARE = 0.9

_FEWEST_STORED = 10


def compare(
    before: Mapping[Recorded, EvidenceTable],
    after: Mapping[Recorded, EvidenceTable],
    old: Sequence[TrainedNetwork],
    new: Sequence[TrainedNetwork],
    fits: Mapping[str, LabelFit],
) -> str:
    """What the old listener and the new, not yet calibrated, heard in the clips that it learned from."""
    old_peaks, new_peaks = (np.array([each.scores for each in heard.values()]) for heard in (before, after))
    truth = np.array([piece.label for piece in before])
    stored = [[_stored_logits(each) for each in networks] for networks in (old, new)]
    lines, deaf = [], False
    for label in (threat for threat in THREATS if threat in fits):
        fit, column = fits[label], list(fits).index(label)
        least = (logit_of(fit.threshold) - fit.bias) / fit.scale
        fired, fires = old_peaks[:, column] >= logit_of(fit.threshold), new_peaks[:, column] >= least
        was, now = (np.concatenate(logits)[:, old[0].outputs.index(label)] >= least for logits in stored)
        real, false = truth == label, truth == BACKGROUND
        lines += [
            f"{label}, sure alerts before and after",
            f"  your {real.sum()} real clips: {fired[real].sum()} -> {fires[real].sum()}"
            f" ({(fired & ~fires & real).sum()} lost)",
            f"  your {false.sum()} background clips: {fired[false].sum()} -> {fires[false].sum()}",
            f"  the model's own examples, which this run did not learn from: {was.sum()} -> {now.sum()}",
        ]
        deaf |= (fired & fires & real).sum() < np.floor(KEPT_SHARE * (fired & real).sum() + 0.5)
        deaf |= was.sum() >= _FEWEST_STORED and now.sum() < KEPT_SHARE * was.sum()
    if deaf:
        lines.append(
            f"No bundle was written: it would lose over {1 - KEPT_SHARE:.0%} of the threats that were known. "
            "Listen for real threats among the background clips, add real clips, or give fewer --steps."
        )
        raise InputError("\n".join(lines))
    return "\n".join(lines)


def _stored_logits(trained: TrainedNetwork) -> np.ndarray:
    return np.asarray(trained.network.head.predict_on_batch(trained.embeddings[-CHECKED_WINDOWS:]))
