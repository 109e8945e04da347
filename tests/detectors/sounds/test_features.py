import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic import engine
from edge.detectors.sounds.features import FINE_HZ, Levels, Spectra, contrast

NOISE = np.random.default_rng(0).standard_normal(10 * RATE_HZ, np.float32) / 10


def features(samples):
    mel, fine = Spectra().push(samples)
    return Levels().push(mel), contrast(fine)


def test_gain_changes_nothing():
    for loud, quiet in zip(features(NOISE), features(NOISE / 100), strict=True):
        assert np.abs(loud - quiet).max() < 0.01


def test_a_steady_engine_never_fades_from_view():
    sound = engine(np.full(len(NOISE), 187.5), np.ones(len(NOISE)), np.random.default_rng(0))
    levels, peaks = features(sound + NOISE / 30)
    assert np.ptp(levels[-48:, :, 0].mean(axis=0)) > 0.7
    assert peaks[-1, 0, FINE_HZ == 3 * 187.5] > 2


@pytest.mark.parametrize("lead_in", [0, 1e-4])
def test_noise_that_follows_silence_does_not_seem_to_decay(lead_in):
    sound = NOISE.copy()
    sound[:1500] *= lead_in
    levels, _ = features(sound)
    assert abs(levels[6:16, :, 1].mean()) < 0.1
