import numpy as np
import pytest
import soxr

from edge.audio.samples import RATE_HZ
from edge.detectors.evidence import Evidence
from edge.pipeline import rounds
from edge.pipeline.lanes import Lane, Pipeline
from edge.pipeline.rules import default_rule
from tests.dsp.test_onsets import forest


class LoudnessListener:
    """Every half second, it takes anything loud in the last three for a shot."""

    labels = ("gunshot",)

    def __init__(self):
        self._heard = np.empty(0, np.float32)

    def push(self, samples):
        step, before = RATE_HZ // 2, len(self._heard)
        self._heard = np.concatenate([self._heard, samples])
        return [
            self._judge(max(end - 6 * step, 0), end)
            for end in range(before // step * step + step, len(self._heard) + 1, step)
        ]

    def flush(self):
        return []

    def _judge(self, start, end):
        return Evidence(start, end, start, np.float32([5 if abs(self._heard[start:end]).max() > 0.1 else -5]))


def detections_in(samples, rate_hz=RATE_HZ, chunk=10_000, lead_s=0):
    pipeline = Pipeline([Lane(LoudnessListener(), {"gunshot": default_rule("gunshot", 0.9)}, lead_s=lead_s)])
    frames = soxr.resample(samples, RATE_HZ, rate_hz)[:, None]
    detections = pipeline.skip(100)
    for at in range(0, len(frames), chunk):
        detections += pipeline.push(frames[at : at + chunk], rate_hz)
    return detections + pipeline.flush()


@pytest.mark.parametrize(
    ("rate_hz", "chunk", "lead_s"), [(24_000, 999, 0), (44_100, 10**6, 0), (48_000, 48_000, 0.1)]
)
def test_rounds_are_timed_once_each_whatever_the_rate_and_chunks(rate_hz, chunk, lead_s):
    times_s = [0.98, 1.6, 2.2, 3.9]
    detections = detections_in(forest(*((at_s, 0.5) for at_s in times_s)), rate_hz, chunk, lead_s)
    onsets_s = [onset / RATE_HZ - 100 for each in detections for onset in each.onsets]
    assert onsets_s == pytest.approx(times_s, abs=0.001)
    assert detections[-1].count == detections[-1].rounds == 4


def test_quiet_audio_is_never_searched(monkeypatch):
    monkeypatch.setattr(rounds, "find_rounds", lambda _: pytest.fail("searched"))
    assert detections_in(forest()) == []
