import io

import numpy as np
import pytest
import soundfile

from edge.audio.samples import RATE_HZ
from edge.dsp.logmel import MelPower, MelSettings, decibels
from edge.node import clips as module
from edge.node.clips import Clips
from tests.samples import noise


def held(folder):
    return {path.stem for path in folder.rglob("*.flac")}


def test_under_the_quota_threat_clips_outlast_the_others_even_across_a_restart(tmp_path):
    Clips(tmp_path, 0.03).keep("shot", True, noise(1))
    clips = Clips(tmp_path, 0.03)
    for name in ("bird1", "bird2", "bird3"):
        clips.keep(name, False, noise(1))
    assert held(tmp_path) == {"shot", "bird2", "bird3"}
    for name, threat in (("saw1", True), ("saw2", True), ("bird4", False)):
        clips.keep(name, threat, noise(1))
    assert held(tmp_path) == {"shot", "saw1", "saw2"}


def test_clips_give_way_when_the_card_fills(tmp_path, monkeypatch):
    clips = Clips(tmp_path, 500)
    clips.keep("shot", True, noise(1))
    clips.make_room()
    assert held(tmp_path) == {"shot"}
    monkeypatch.setattr(module, "RESERVE_BYTES", 10**18)
    clips.keep("bird", False, noise(1))
    assert held(tmp_path) == {"shot"}
    clips.make_room()
    assert held(tmp_path) == set()


def test_a_faint_clip_comes_back_small_and_audible(tmp_path):
    clips = Clips(tmp_path, 500)
    clips.keep("tone", True, 1e-4 * np.sin(np.arange(6 * RATE_HZ) * 2 * np.pi / 24))
    opus = clips.as_opus("tone")
    samples, rate_hz = soundfile.read(io.BytesIO(opus))
    assert len(opus) < 50_000
    assert len(samples) / rate_hz == 6
    assert samples.std() == pytest.approx(0.53, abs=0.1)
    assert clips.as_opus("other") is None


@pytest.mark.parametrize("shot", [0, 30, 300])
@pytest.mark.parametrize("rumble", [0, 3])
def test_a_clip_takes_few_bits_and_every_band_keeps_its_background(tmp_path, shot, rumble):
    hiss, seconds = noise(6), np.arange(6 * RATE_HZ) / RATE_HZ
    samples = hiss * (1 + shot * np.exp(-20 * abs(seconds - 2)))
    samples += rumble * np.convolve(hiss[::-1], np.hanning(40), "same")
    samples = (samples * 0.25 / abs(samples).max()).astype(np.float32)
    Clips(tmp_path, 500).keep("shot", True, samples)
    [path] = tmp_path.rglob("*.flac")
    kept, _ = soundfile.read(path, dtype="float32")
    bands = MelSettings(512, 512, 40, 50, 11_500)
    heard, stored = (MelPower(bands).push(each[4 * RATE_HZ :]).mean(axis=0) for each in (samples, kept))
    assert abs(decibels(stored) - decibels(heard)).max() < 0.5
    assert 8 * path.stat().st_size / len(samples) < 5.5


@pytest.mark.parametrize("samples", [np.zeros(RATE_HZ, np.float32), noise(1)[:100]], ids=["silent", "short"])
def test_a_silent_or_very_short_clip_is_kept_whole(tmp_path, samples):
    Clips(tmp_path, 500).keep("shot", True, samples)
    [path] = tmp_path.rglob("*.flac")
    assert soundfile.info(path).frames == len(samples)
