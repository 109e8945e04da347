import os
import random
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile

from edge.audio.files import Recording, load
from edge.audio.samples import RATE_HZ
from edge.audio.search import recordings_under
from edge.system.errors import InputError
from tests.audio.recordings import chunk, comment, encoded, headerless_mp3, marker, pcm, wave, written
from tests.samples import noise


def test_every_real_format_opens_and_audiomoth_times_are_read(shared_data):
    started = {}
    for path in recordings_under(shared_data / "formats"):
        with Recording(path) as recording:
            seconds = [
                gap_s + len(frames) / recording.rate_hz for gap_s, frames in recording.blocks_after_gaps()
            ]
            assert sum(seconds) == pytest.approx(recording.duration_s)
            assert recording.damage is None
            started[path.name] = recording.started
    assert len(started) == 7
    assert started["AudiomothNoBatCalls.WAV"] == datetime(2024, 9, 3, 18, 31, 30, tzinfo=UTC)
    assert started["audiomoth_gps.wav"] == datetime(2024, 5, 28, 10, tzinfo=UTC)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "aiff", "mp3", "rf64"])
def test_a_cut_off_file_gives_what_is_there_and_says_so(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    soundfile.write(path, noise(10, 0.1), RATE_HZ)
    with Recording(path) as recording:
        assert sum(map(len, recording.blocks())) >= 10 * RATE_HZ
        assert recording.damage is None
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with Recording(path) as recording:
        assert 3 * RATE_HZ < sum(map(len, recording.blocks())) < 6 * RATE_HZ
        assert "cut off" in recording.damage


@pytest.mark.parametrize("riff_size", [0, 36])
def test_a_wav_whose_header_was_never_finished_is_read_whole(tmp_path, riff_size):
    path = tmp_path / "power-cut.wav"
    soundfile.write(path, noise(2, 0.1), RATE_HZ)
    whole, data = load(path), bytearray(path.read_bytes())
    data[4:8], data[40:44] = riff_size.to_bytes(4, "little"), bytes(4)
    path.write_bytes(data)
    assert np.array_equal(load(path), whole)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"notes" * 99, "not recognised")])
def test_an_unreadable_file_is_named(tmp_path, content, cause):
    (tmp_path / "x.wav").write_bytes(content)
    with pytest.raises(InputError, match=rf"x\.wav.*{cause}"):
        load(tmp_path / "x.wav")


def test_a_part_of_a_file_can_be_loaded(tmp_path):
    soundfile.write(tmp_path / "x.wav", samples := noise(3, 0.1), RATE_HZ)
    assert load(tmp_path / "x.wav", 1, 2.25) == pytest.approx(samples[24_000:54_000], abs=0.005)


def test_an_mp3_read_in_blocks_is_the_same_as_read_whole(tmp_path):
    soundfile.write(tmp_path / "x.mp3", noise(5, 0.1), RATE_HZ)
    with Recording(tmp_path / "x.mp3") as recording:
        in_blocks = np.concatenate(list(recording.blocks()))[:, 0]
    assert in_blocks == pytest.approx(soundfile.read(tmp_path / "x.mp3")[0], abs=1e-5)


def pips(seconds, rate_hz):
    """Noise, and then quiet with a pip at each full second, so that a bit rate varies."""
    t = np.arange(seconds * rate_hz) / rate_hz
    hiss = np.random.default_rng(0).normal(0, 1, len(t)) * np.where(t < 0.5, 0.05, 0.002)
    return hiss + 0.5 * np.sin(2 * np.pi * 1000 * t) * (t % 1 < 0.1) * (t > 0.5)


def pip_times(recording, start_s=0, end_s=None):
    samples = np.concatenate(list(recording.blocks(start_s, end_s)))[:, 0]
    loud = np.flatnonzero(samples > 0.3) / recording.rate_hz
    return start_s + loud[np.diff(loud, prepend=-1) > 0.5]


def with_tag(mp3):
    return b"ID3\3\0\0\0\0\1\0" + bytes(128) + mp3


WHOLE = {
    "headerless.mp3": lambda: headerless_mp3(pips(8, 44_100), 44_100),
    "joined.mp3": lambda: 2 * with_tag(written(pips(4, 44_100), 44_100, "MP3")),
    "two-rates.mp3": lambda: (
        encoded(pips(4, 44_100), 44_100, "mp3", "mp3")
        + encoded(pips(4, 32_000), 32_000, "mp3", "mp3", channels=2)
    ),
    "a.m4a": lambda: encoded(pips(8, 16_000), 16_000, "ipod", "aac"),
    "a.aac": lambda: encoded(pips(8, 16_000), 16_000, "adts", "aac", channels=2),
    "a.wv": lambda: encoded(pips(8, 16_000), 16_000, "wv", "wavpack"),
    "really-mp3.wav": lambda: written(pips(8, 16_000), 16_000, "MP3"),
    "really-wav.raw": lambda: wave(pips(8, 16_000), 16_000),
    "stale.wav": lambda: wave(pips(8, 16_000), 16_000, declared=16_000),
    "joined.wav": lambda: 2 * wave(pips(4, 16_000), 16_000),
    "joined.flac": lambda: 2 * written(pips(4, 16_000), 16_000, "FLAC"),
    "joined.ogg": lambda: written(pips(4, 16_000), 16_000, "OGG") + written(pips(4, 16_000), 16_000, "OGG"),
    "joined.opus": lambda: b"".join(written(pips(4, 24_000), 24_000, "OGG", subtype="OPUS") for _ in "ab"),
    "no-length.flac": lambda: (data := written(pips(8, 16_000), 16_000, "FLAC"))[:22] + bytes(4) + data[26:],
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_is_read_whole_and_any_part_of_it_at_its_true_time(tmp_path, name):
    (tmp_path / name).write_bytes(WHOLE[name]())
    with Recording(tmp_path / name) as recording:
        times = pip_times(recording)
        assert times[-3:] == pytest.approx([5, 6, 7], abs=0.2)
        assert not recording.partial
        assert (recording.damage is None) == (name not in ("stale.wav", "joined.wav"))
    with Recording(tmp_path / name) as recording:
        assert pip_times(recording, 5.5, 7.5) == pytest.approx(
            times[-2:], abs=0.03 if "rates" in name else 0.002
        )


@pytest.mark.parametrize("tail", [chunk(b"id3 ", bytes(40_001)), b"ID3\3" + bytes(4000), bytes(200)])
def test_tags_and_padding_after_a_wavs_audio_are_not_taken_for_audio(tmp_path, tail):
    (tmp_path / "x.wav").write_bytes(wave(pips(1, 8000), 8000) + tail)
    with Recording(tmp_path / "x.wav") as recording:
        assert (sum(map(len, recording.blocks())), recording.damage) == (8000, None)


def test_what_follows_damage_in_the_middle_is_read_at_its_true_time(tmp_path):
    data = bytearray(written(pips(12, 16_000), 16_000, "FLAC"))
    data[len(data) // 3 : len(data) // 3 + 9000] = bytes(9000)
    (tmp_path / "x.flac").write_bytes(data)
    with Recording(tmp_path / "x.flac") as recording:
        assert pip_times(recording)[-3:] == pytest.approx([9, 10, 11], abs=0.002)
        assert recording.partial


@pytest.mark.parametrize(
    ("name", "before"), [("060000T.WAV", b""), ("x.wav", comment("by AudioMoth. Amplitude threshold was 5%"))]
)
def test_a_triggered_audiomoths_markers_are_gaps(tmp_path, name, before):
    second = pcm(pips(1, 16_000))
    samples = np.concatenate([marker(8, 16_000), second, marker(1800, 16_000), second, second])
    (tmp_path / name).write_bytes(wave(samples, 16_000, before))
    with Recording(tmp_path / name) as recording:
        assert (recording.duration_s, recording.true_s(1.532)) == (1811, pytest.approx(1809.5))
        blocks = [(gap_s, len(frames)) for gap_s, frames in recording.blocks_after_gaps()]
        assert blocks == [(8, 16_000), (1800, 16_000), (0, 16_000)]
        [(gap_s, frames)] = recording.blocks_after_gaps(1000, 1809.5)
        assert (gap_s, (frames[:, 0] * 2**15).tolist()) == (809, second[:8000].tolist())


def test_what_would_hang_or_exhaust_the_reader_is_refused_by_name(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    (tmp_path / "x.raw").write_bytes(bytes(9000))
    soundfile.write(tmp_path / "wide.wav", np.zeros((4, 1024)), 768_000)
    (tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    (tmp_path / "other.wav").write_bytes(wave(pips(1, 8000), 8000))
    causes = {"pipe.wav": "a pipe", "x.raw": "no header", "wide.wav": "1024 channels", "list.mp3": "format"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            load(tmp_path / name)


@pytest.mark.parametrize("name", ["joined.mp3", "a.m4a", "a.wv", "stale.wav", "joined.flac", "joined.ogg"])
def test_a_scrambled_file_is_read_or_refused_and_raises_nothing_else(tmp_path, name):
    whole, rng = WHOLE[name]()[:40_000], random.Random(0)
    for _ in range(20):
        data = bytearray(whole)
        for _ in range(4):
            data[rng.randrange(rng.choice([60, 400, len(data)]))] = rng.randrange(256)
        (tmp_path / name).write_bytes(data)
        try:
            with Recording(tmp_path / name) as recording:
                assert sum(map(len, recording.blocks(0, 20))) or recording.damage
        except InputError as error:
            assert name in str(error)


def test_a_plain_recording_does_not_load_ffmpeg(tmp_path):
    (tmp_path / "x.wav").write_bytes(wave(pips(1, 8000), 8000))
    script = (
        "import sys, pathlib, edge.audio.files as files;"
        "list(files.Recording(pathlib.Path(sys.argv[1])).blocks()); sys.exit('av' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "x.wav"]).returncode == 0
