from pathlib import Path

import numpy as np

from edge.analysis.evidence_table import EvidenceCollector
from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.detectors.evidence import Evidence
from edge.evaluation.scorer import ScoredClip
from edge.evaluation.sounds.detection import ThreatCurve


def heard(label, peaks, seconds=10, **extra):
    """`peaks` gives the logit at some seconds; the rest are low."""
    collector = EvidenceCollector(("gunshot",), -np.inf)
    for at in range(1, seconds + 1):
        logits = np.array([peaks.get(at, -9)], np.float32)
        collector.push(Evidence(max(at - 3, 0) * RATE_HZ, at * RATE_HZ, 0, logits), 0, at * RATE_HZ)
    return ScoredClip(Clip(Path(label), label, label, extra=extra), seconds, collector.table())


CLIPS = [
    heard("Gun shot", {5: 5, 6: 6}, range="near", onset_s="4.25"),
    heard("gunshot", {5: 1.5}, range="far"),
    heard("gunshot", {5: 0.5}, range="far"),
    heard("thunder", {5: 1.8}),
    heard("chainsaw", {5: 7}),
]
HOUR = [heard("background", {100: 2, 104: 2, 900: 1, 2000: 0}, seconds=3600)]
CURVE = ThreatCurve("gunshot", CLIPS, HOUR)


def test_false_alerts_are_counted_as_incidents_and_not_as_windows():
    assert [CURVE.at(each).false_alerts for each in CURVE.background.sweep()] == [0, 1, 2, 3]


def test_recall_is_read_at_the_lowest_threshold_within_the_allowance():
    point = CURVE.at(CURVE.background.threshold_for(per_hour=1))
    assert (point.false_alerts, point.look_alikes) == (1, (1, 1))
    assert point.found == {"near": (1, 1), "far": (1, 2)}


def test_delay_runs_from_the_onset_to_the_first_hit():
    assert CURVE.delays_s("near", 0.9) == [0.75]
