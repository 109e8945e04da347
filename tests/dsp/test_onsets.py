import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.dsp.onsets import find_rounds


def forest(*rounds, seed=0, decay_s=0.08):
    """Five seconds of background, with a round for each time and amplitude."""
    rng = np.random.default_rng(seed)
    samples, time_s = rng.normal(0, 0.003, 5 * RATE_HZ), np.arange(RATE_HZ) / RATE_HZ
    blast = (1 - time_s / 0.001) * np.exp(-time_s / 0.001) + 0.3 * rng.normal(size=RATE_HZ) * np.exp(
        -time_s / decay_s
    )
    for at_s, amplitude in rounds:
        samples[round(at_s * RATE_HZ) :][:RATE_HZ] += amplitude * blast
    return samples.astype(np.float32)


def rounds_s(samples):
    return [onset / RATE_HZ for onset in find_rounds(samples)]


@pytest.mark.parametrize("amplitude", [0.05, 0.9])
@pytest.mark.parametrize("seed", range(4))
def test_each_round_of_a_volley_is_timed_to_a_millisecond(amplitude, seed):
    times_s = [1.2345, 1.7, 2.61]
    samples = forest(*((at_s, amplitude) for at_s in times_s), seed=seed)
    assert rounds_s(samples) == pytest.approx(times_s, abs=0.001)


def test_hum_louder_than_the_shot_does_not_hide_it():
    hum = 0.2 * np.sin(2 * np.pi * 50 * np.arange(5 * RATE_HZ) / RATE_HZ, dtype=np.float32)
    assert rounds_s(forest((2, 0.1)) + hum) == pytest.approx([2], abs=0.002)


def test_echoes_are_no_rounds_and_the_direct_sound_wins_over_a_louder_reflection():
    assert rounds_s(forest((1, 0.2), (1.06, 0.6), (1.35, 0.3), (1.9, 0.12))) == pytest.approx([1], abs=0.001)


def test_a_shot_that_swells_through_the_trees_is_timed_from_its_beginning():
    assert rounds_s(forest((1, 0.04), (1.07, 0.05), (1.14, 0.06), (1.2, 0.4), decay_s=0.15)) == pytest.approx(
        [1], abs=0.003
    )


def test_a_raindrop_beside_a_shot_is_no_round():
    samples = forest((2, 0.2), decay_s=0.3)
    samples[RATE_HZ : RATE_HZ + 24] += 0.15
    assert rounds_s(samples) == pytest.approx([2], abs=0.001)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [forest(), forest()[:100], np.zeros(RATE_HZ, np.float32)])
def test_background_and_silence_hold_no_round(samples):
    assert find_rounds(samples) == []


@pytest.mark.filterwarnings("error")
def test_a_shot_in_digital_silence_is_timed():
    assert rounds_s(forest((2, 0.5)) - forest()) == pytest.approx([2], abs=0.001)
