import io

import numpy as np
import pytest
import soundfile

from edge.audio.samples import RATE_HZ
from edge.node import clips as module
from edge.node.clips import Clips
from tests.samples import noise


def held(folder):
    return {path.stem for path in folder.rglob("*.flac")}


def test_under_the_quota_threat_clips_outlast_the_others_even_across_a_restart(tmp_path):
    Clips(tmp_path, 0.14).keep("shot", True, noise(1))
    clips = Clips(tmp_path, 0.14)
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
