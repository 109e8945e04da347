import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.detectors.species.features import FRAMES, WINDOW, features, mel_power
from edge.detectors.species.salience import CELL
from edge.detectors.species.windows import WindowChooser
from edge.dsp.tracks.tracker import Tracker
from tests.dsp.tracks.signals import chirp, scene


def choose(samples, recognised=0.0, tracker=None, tokens=4):
    """By default there are no tokens to spare."""
    chooser, windows = WindowChooser(), []
    chooser._tokens = tokens
    for start in range(0, len(samples) + 1, CELL):
        cell = samples[start : start + CELL]
        for window in chooser.push(cell, tracker.push(cell) if tracker else [], last=len(cell) < CELL):
            chooser.refund(recognised)
            windows.append(window)
    return windows


def rasp(seconds=0.3, level=0.1):
    return np.random.default_rng(1).normal(0, level, round(seconds * RATE_HZ))


def test_steady_noise_gets_no_window():
    assert choose(scene(20, []), tracker=Tracker(), tokens=8) == []


@pytest.mark.parametrize("at_s", [3.0, 3.5, 4.05])
def test_a_lone_call_gets_one_window_centred_on_it(at_s):
    (window,) = choose(scene(10, [(at_s, chirp(3000, 4000, 0.2))]), tracker=Tracker())
    assert window.end - window.start == WINDOW
    assert (window.start + window.end) / 2 / RATE_HZ == pytest.approx(at_s + 0.1, abs=0.1)
    assert window.band_hz == pytest.approx((3000, 4000), abs=150)


def test_a_harsh_call_with_no_track_gets_a_window():
    (window,) = choose(scene(10, [(5.2, rasp())]))
    assert window.onset / RATE_HZ == pytest.approx(5.2, abs=0.05)


@pytest.mark.parametrize("at_s", [0.0, 5.6])
def test_windows_stay_inside_the_stream(at_s):
    (window,) = choose(scene(6, [(at_s, rasp())]))
    assert 0 <= window.start == window.end - WINDOW <= 6 * RATE_HZ - WINDOW


def test_spare_tokens_buy_overlapping_windows_but_only_as_fast_as_they_are_earned():
    call = scene(10, [(4.5, rasp())])
    assert sum(w.start < 4.6 * RATE_HZ < w.end for w in choose(call, tokens=8)) > len(choose(call, tokens=3))
    song = scene(120, [(at_s, rasp()) for at_s in range(120)])
    assert len(choose(song, recognised=1, tokens=8)) <= 120 / 2 + 120 / 12


def test_endless_unknown_sound_is_sampled_and_known_song_is_followed():
    samples = scene(180, [(at_s, rasp()) for at_s in range(180)])
    assert 12 <= len(choose(samples, recognised=0)) <= 26
    assert 80 <= len(choose(samples, recognised=1)) <= 98


def test_a_loud_call_gets_a_window_after_faint_ones_have_spent_the_budget():
    faint = [(at_s, rasp(0.2, 0.03)) for at_s in range(90)]
    windows = choose(scene(90, [*faint, (71.3, rasp(0.6, 0.3))]))
    assert any(window.start < 71.5 * RATE_HZ < window.end for window in windows)


def test_features_ignore_gain_and_a_steady_tone():
    samples = scene(3, [(1, chirp(3000, 4000, 0.2))])[:WINDOW]
    plain = features(mel_power(samples))
    assert features(mel_power(samples / 100)) == pytest.approx(plain, abs=1e-3)
    whine = chirp(7000, 7000, 3, 0.05)[1000:][:WINDOW].astype(np.float32)
    assert np.abs(features(mel_power(samples + whine)) - plain).mean() < 0.02


def test_a_short_clip_is_filled_out_without_repeating_its_call():
    power = mel_power(scene(0.6, [(0.2, chirp(3000, 4000, 0.1))]))
    loudness = power.max(axis=1)
    assert len(power) == FRAMES
    assert 8 <= (loudness > loudness.max() / 10).sum() <= 12
