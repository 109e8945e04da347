import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.conditioner import Conditioner
from edge.audio.samples import RATE_HZ
from tests.samples import noise


def condition(frames, rate_hz, cuts=()):
    conditioner = Conditioner(rate_hz)
    blocks = [block for part in np.split(frames, cuts) for block in conditioner.push(part)]
    return np.concatenate(blocks + conditioner.flush())


@given(st.sampled_from([8000, 24000, 44100]), st.lists(st.integers(0, 60_000), max_size=8).map(sorted))
def test_any_chunking_gives_the_same_samples(rate_hz, cuts):
    frames = noise(1.3, rate_hz=2 * rate_hz).reshape(-1, 2) + 0.1
    assert np.array_equal(condition(frames, rate_hz, cuts), condition(frames, rate_hz))


@pytest.mark.parametrize("rate_hz", [16_000, 44_100, 96_000])
def test_a_tone_survives_an_offset_and_a_dead_channel(rate_hz):
    tone = 0.01 * np.sin(2 * np.pi * 1000 * np.arange(2 * rate_hz) / rate_hz)
    samples = condition(np.stack([0 * tone - 0.3, tone + 0.1], axis=1).astype(np.float32), rate_hz)
    expected = 0.005 * np.sin(2 * np.pi * 1000 * np.arange(2 * RATE_HZ) / RATE_HZ)
    assert np.abs(samples - expected)[200:-200].max() < 1e-4


def test_a_constant_becomes_exact_silence():
    assert not condition(np.full((60_000, 2), 0.123, np.float32), 48_000).any()


def test_nan_and_infinity_do_not_spread():
    frames = noise(1)[:, None]
    frames[[5, 500]] = [[np.nan], [np.inf]]
    assert np.abs(condition(frames, RATE_HZ)).max() < 0.1
