from pathlib import Path

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.detectors.evidence import Evidence
from edge.evaluation.sounds.detection import Detector, within
from edge.evaluation.sounds.hearing import Heard


def heard(label, peaks, seconds=10, **extra):
    """`peaks` gives the logit at some seconds; the rest are low."""
    evidence = [
        Evidence(max(at - 3, 0) * RATE_HZ, at * RATE_HZ, 0, np.array([peaks.get(at, -9)], np.float32))
        for at in range(1, seconds + 1)
    ]
    return Heard(Clip(Path(label), label, label, extra=extra), seconds, evidence)


EVENTS = [
    heard("Gun shot", {5: 5, 6: 6}, range="near", onset_s="4.25"),
    heard("gunshot", {5: 1.5}, range="far"),
    heard("gunshot", {5: 0.5}, range="far"),
    heard("thunder", {5: 1.8}),
    heard("chainsaw", {5: 7}),
]
HOUR = [heard("background", {100: 2, 104: 2, 900: 1, 2000: 0}, seconds=3600)]
DETECTOR = Detector("gunshot", ["gunshot"], EVENTS, HOUR)


def test_false_alerts_are_counted_as_incidents_and_not_as_windows():
    assert [point.false_alerts for point in DETECTOR.sweep()[:4]] == [0, 1, 2, 3]


def test_recall_is_read_at_the_lowest_threshold_within_the_allowance():
    point = within(DETECTOR.sweep(), DETECTOR.hours)
    assert (point.false_alerts, point.look_alikes) == (1, (1, 1))
    assert point.found == {"near": (1, 1), "far": (1, 2)}


def test_delay_runs_from_the_onset_to_the_first_hit():
    assert DETECTOR.delays_s("near", 0.9) == [0.75]
