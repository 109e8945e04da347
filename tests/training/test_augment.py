import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.training import augment

TIME_S = np.arange(RATE_HZ, dtype=np.float32) / RATE_HZ


def tone(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * TIME_S)


def level_db(samples):
    return 10 * np.log10(np.mean(samples**2))


@pytest.mark.parametrize("snr_db", [-6, 20])
def test_a_foreground_is_mixed_in_at_the_level_and_place_asked_for(snr_db):
    background = augment.coloured_noise(3 * RATE_HZ, np.random.default_rng(0))
    added = augment.mix(tone(500), background, snr_db, at=RATE_HZ) - background
    assert not added[:RATE_HZ].any()
    assert level_db(added[RATE_HZ : 2 * RATE_HZ]) - level_db(background) == pytest.approx(snr_db, abs=0.1)


def test_reverberation_falls_by_about_60_db_in_its_decay_time():
    click = np.ones(1, np.float32)
    tails = [augment.reverberate(click, np.random.default_rng(seed), 2, -10) for seed in range(9)]
    falls = [level_db(tail[6000:8400]) - level_db(tail[30_000:32_400]) for tail in tails]
    assert np.median(falls) == pytest.approx(30, abs=4)


def test_distance_takes_treble_and_leaves_bass():
    curve = augment.distance_db(augment.CURVE_HZ, np.random.default_rng(0), loss_db_per_khz=10)
    bass, treble = (level_db(augment.equalise(tone(hz), curve)) - level_db(tone(hz)) for hz in (60, 2000))
    assert bass > -4
    assert treble == pytest.approx(-20, abs=1)


def test_faster_is_shorter_and_higher():
    faster = augment.change_speed(tone(1000), 1.25)
    assert len(faster) == 0.8 * RATE_HZ
    assert np.abs(np.fft.rfft(faster, RATE_HZ)).argmax() == 1250
