import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.samples import RATE_HZ
from edge.dsp.logmel import SILENCE_DB, MelPower, MelSettings, decibels
from edge.dsp.spectrogram import Spectrogram

SETTINGS = MelSettings(frame=512, hop=200, bands=40, low_hz=50, high_hz=8000)
NOISE = np.random.default_rng(0).standard_normal(5000, np.float32)


def run(stage, chunks):
    return np.concatenate([*map(stage.push, chunks), stage.flush()])


def tone(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * np.arange(4000) / RATE_HZ).astype(np.float32)


@given(st.lists(st.integers(0, len(NOISE)), max_size=12))
def test_any_chunking_gives_identical_frames_even_after_a_flush(cuts):
    stage = MelPower(SETTINGS)
    assert np.array_equal(run(stage, [NOISE]), run(stage, np.split(NOISE, sorted(cuts))))


@given(st.integers(0, 1500))
def test_every_begun_hop_gives_a_frame(length):
    assert len(run(MelPower(SETTINGS), [NOISE[:length]])) == -(-length // SETTINGS.hop)


@pytest.mark.parametrize("band", [5, 20, 39])
def test_a_tone_is_loudest_in_its_own_band(band):
    assert MelPower(SETTINGS).push(tone(SETTINGS.edges_hz[band + 1]))[-1].argmax() == band


def test_a_full_scale_sine_has_a_power_of_one():
    assert Spectrogram(480, 240, 100).push(tone(1000))[-1, 20] == pytest.approx(1, rel=1e-3)


def test_digital_silence_has_a_finite_level():
    assert decibels(MelPower(SETTINGS).push(np.zeros(1000, np.float32))) == pytest.approx(SILENCE_DB)


def test_bands_narrower_than_a_bin_still_hear():
    assert run(MelPower(MelSettings(128, 64, 96, 0, 4000)), [NOISE])[2:].min() > 1e-10


def test_a_long_push_gives_the_frames_of_short_ones():
    samples, stage = np.resize(NOISE, 200_000), MelPower(SETTINGS)
    assert np.array_equal(run(stage, [samples]), run(stage, np.split(samples, 200)))
