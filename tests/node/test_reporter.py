from types import SimpleNamespace

import numpy as np
import pytest
import soxr

from edge.analysis.plan import make_plan
from edge.audio.samples import RATE_HZ
from edge.audio.source import Chunk, Moment
from edge.mqtt.store import Delivery
from edge.node.live_pipeline import LivePipeline
from edge.node.reporter import Reporter
from edge.pipeline.incidents import Detection
from edge.system.clock import Clock
from tests.config.test_file import parse
from tests.samples import noise

START_S = 1_800_000_000.0004


@pytest.fixture
def report(models):
    """Reports detections as if they were of four seconds of dated audio at 44.1 kHz."""
    clock = Clock(False, error_ms=2)
    pipeline = LivePipeline(make_plan(parse(""), models), clock, lambda _: None, live=True)
    for second, frames in enumerate(np.split(soxr.resample(noise(4), RATE_HZ, 44_100)[:, None], 4)):
        pipeline.take(Chunk(frames, 44_100, Moment(START_S + second + 1, recorded=True)))
    outbox = SimpleNamespace(add=lambda entries: [entry.alert for entry in entries])
    reporter = Reporter("ridge", clock, outbox, SimpleNamespace(quota_mb=0), lambda _: None)
    return lambda *detections: reporter.store(list(detections), pipeline, Delivery.WAITING)


def shot(phase, **fields):
    return Detection("gunshot", phase, RATE_HZ, RATE_HZ, 3 * RATE_HZ, 0.9, 1, **fields)


def test_onsets_are_dated_by_the_audio_and_carry_the_clock_s_error(report):
    [alert] = report(shot("start", onsets=(RATE_HZ, 60_012)))
    onsets_s = [alert.time.timestamp() + offset_ms / 1000 - START_S for offset_ms in alert.onsets_ms]
    assert onsets_s == pytest.approx([1, 2.5005], abs=1e-4)
    assert alert.clock_error_ms == 2


def test_a_possible_incident_that_turns_sure_keeps_its_id_and_a_later_one_has_its_own(report):
    possible, sure, later, end = report(
        shot("start", possible=True), shot("start"), shot("start", possible=True), shot("end")
    )
    assert possible.incident == sure.incident == end.incident != later.incident
    assert (possible.possible, sure.possible, sure.phase) == (True, None, "start")


def test_a_shot_that_both_lanes_hear_is_one_incident(report):
    alerts = report(shot("start"), shot("start"), shot("end"), shot("end"))
    assert [alert.phase for alert in alerts] == ["start", "update", "end"]
    assert len({alert.incident for alert in alerts}) == 1
