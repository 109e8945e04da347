import numpy as np
import pytest

from edge.audio.sample_clock import SampleClock
from edge.audio.samples import RATE_HZ
from edge.audio.source import Moment


@pytest.mark.parametrize("drift", [-200e-6, 0, 200e-6])
def test_a_drifting_card_and_a_busy_reader_cost_under_a_millisecond(drift):
    rng, timeline, errors_s = np.random.default_rng(1), SampleClock(), []
    for second in range(1, 600):
        late_s = rng.exponential(0.0005) + (rng.random() < 0.2) * rng.uniform(0, 0.2)
        timeline.push(1, Moment(1000 + second * (1 + drift) + late_s))
        if second > 30:
            at_s = second - 1.3
            errors_s.append(timeline.moment_of(round(at_s * RATE_HZ)).seconds - 1000 - at_s * (1 + drift))
    assert np.abs(errors_s).max() < 0.001


def test_audio_that_a_driver_lost_in_silence_is_soon_allowed_for():
    timeline = SampleClock()
    for second in range(1, 116):
        timeline.push(1, Moment(second + 0.04 * (second > 100)))
    assert timeline.moment_of(114 * RATE_HZ).seconds == pytest.approx(114.04, abs=0.001)


def test_a_sample_keeps_its_own_file_s_time_after_a_gap():
    timeline = SampleClock()
    timeline.push(2, Moment(1.8e9 + 2, recorded=True))
    timeline.skip_to(2 * RATE_HZ)
    timeline.push(2, Moment(1.8e9 + 3.5, recorded=True))
    assert timeline.moment_of(RATE_HZ) == Moment(1.8e9 + 1, recorded=True)
    assert timeline.moment_of(3 * RATE_HZ) == Moment(1.8e9 + 2.5, recorded=True)
