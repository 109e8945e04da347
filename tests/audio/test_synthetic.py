import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic import chainsaw, engine, gunshot


@pytest.mark.parametrize("seed", range(5))
def test_a_shot_comes_suddenly_and_dies_away(seed):
    power = (gunshot(np.random.default_rng(seed)) ** 2).reshape(20, -1).mean(axis=1)
    assert power.argmax() <= 2
    assert power[10:].max() < power.max() / 100


def test_an_engine_sounds_at_multiples_of_its_firing_rate():
    sound = engine(np.full(RATE_HZ, 150.0), np.ones(RATE_HZ), np.random.default_rng(0))
    assert all(np.argsort(-np.abs(np.fft.rfft(sound)))[:4] % 150 == 0)


def test_a_saw_has_the_length_asked_for_and_repeats_with_its_seed():
    first, second = (chainsaw(1.5, np.random.default_rng(3)) for _ in range(2))
    assert (len(first), np.abs(first).max()) == (1.5 * RATE_HZ, 1)
    assert np.array_equal(first, second)
