from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.system.errors import InputError
from edge.training.sounds import decoys
from edge.training.sounds.conditions import CONDITIONS
from edge.training.sounds.labels import gather
from edge.training.sounds.pool import SoundPool
from edge.training.sounds.scenes import SoundScenes
from edge.training.sounds.sources import Recorded, read_pieces
from edge.training.sounds.takes import before_foreground, dampen, render, volley

TIME_S = np.arange(RATE_HZ // 2, dtype=np.float32) / RATE_HZ
BEEP = Recorded("beep", "a", lambda _: np.sin(2 * np.pi * 1000 * TIME_S))
FOREST = Recorded("background", "b", lambda rng: rng.standard_normal(6 * RATE_HZ, np.float32))
PLAIN = replace(CONDITIONS["forest"], snr_db=(20, 20), empty_share=0.5, reverberant_share=0)


def test_a_window_is_labelled_when_its_foreground_can_be_seen_in_it():
    batch = SoundScenes([BEEP, FOREST], ["beep"], PLAIN, seed=0).batch(100)
    tonal = batch.inputs[1][:, :-4, 0, 95:170].max(axis=(1, 2)) > 2.45
    assert 25 < batch.present.sum() < 60
    assert np.mean(tonal == batch.present[:, 0]) > 0.93


def test_real_background_is_not_taken_to_be_free_of_birds():
    batch = SoundScenes([BEEP, FOREST], ["beep", "bird_chirping"], PLAIN, seed=0).batch(20)
    assert batch.known[:, 0].all()
    assert not batch.known[batch.sources == 1, 1].any()


def test_a_source_that_is_mistaken_for_a_threat_comes_more_often():
    rng = np.random.default_rng(0)
    pool = SoundPool([replace(BEEP, group=group) for group in "abc"], ["beep"], PLAIN, rng)
    for _ in range(5):
        pool.report(np.arange(3), np.array([0, 0.9, 0], np.float32))
    draws = Counter(pool.foregrounds.draw(rng) for _ in range(500))
    assert draws[1] > 3 * draws[0] > 0


def field_shot(rng):
    """A thud at 2.5 s, over a recorder's own hiss."""
    samples = rng.standard_normal(4 * RATE_HZ, np.float32) / 100
    samples[60_000:72_000] += rng.standard_normal(12_000) * np.exp(-8 * TIME_S) / 4
    return samples


def test_a_field_shots_noise_floor_is_also_a_background():
    rng = np.random.default_rng(0)
    assert 2 < len(before_foreground(field_shot(rng))) / RATE_HZ < 2.5
    pool = SoundPool([Recorded("gunshot", "a", field_shot, field=True)], ["gunshot"], PLAIN, rng)
    assert [each.group for each in pool.sources if each.label == "background" and not each.synthetic] == [
        "floor of a"
    ]


@pytest.mark.parametrize(("make", "known"), [(field_shot, 1), (FOREST.make, 0)])
def test_a_field_shot_is_taught_only_if_the_recorder_caught_it(make, known):
    shot = Recorded("gunshot", "a", make, field=True)
    batch = SoundScenes([shot, FOREST], ["gunshot"], replace(PLAIN, overlap_share=0), seed=0).batch(60)
    assert batch.known[batch.sources == 0].mean() == pytest.approx(known, abs=0.25)
    assert np.array_equal(batch.present[batch.sources == 0], batch.known[batch.sources == 0])


@pytest.mark.parametrize(
    "make", [*decoys.FAULTS, *decoys.LOOK_ALIKES, *decoys.TRANSIENTS, lambda _: np.ones(3, np.float32)]
)
@pytest.mark.parametrize("label", ["background", "gunshot"])
def test_any_source_renders_to_finite_spectra(make, label):
    rng = np.random.default_rng(0)
    for _ in range(4):
        take = render(Recorded(label, "", make), rng, reverberant_share=0.5, far_share=0.5)
        assert np.isfinite(take.mel).all() and take.loudness.max() == pytest.approx(1)


def test_a_dampened_shot_keeps_its_onset_and_loses_its_tail():
    shot = np.concatenate((np.full(1000, 0.1), np.ones(RATE_HZ))).astype(np.float32)
    dry = dampen(shot, decay_s=0.05)
    assert np.array_equal(dry[:1001], shot[:1001])
    assert np.abs(dry[1000 + RATE_HZ // 4 :]).max() < 0.01


@pytest.mark.parametrize("seed", range(5))
def test_a_volley_has_more_rounds_than_a_woodpeckers_double_knock(seed):
    shot = np.concatenate((np.zeros(5000), [1], np.zeros(100))).astype(np.float32)
    rounds = np.flatnonzero(volley(shot, np.random.default_rng(seed)))
    assert len(rounds) >= 3 and np.diff(rounds).min() > 0.07 * RATE_HZ


def test_a_class_of_digital_silence_is_refused_by_name(class_folders):
    with pytest.raises(InputError, match="clip of mute is digital silence"):
        read_pieces(gather([class_folders({"mute": 0, "beep": 500})], [], [], False))
