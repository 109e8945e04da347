from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile

from edge.audio.files import Recording, load, recordings_under
from edge.audio.samples import RATE_HZ
from edge.system.errors import InputError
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


def test_a_folder_search_skips_hidden_twins_and_other_files(tmp_path):
    (tmp_path / "day 1").mkdir()
    for name in ["day 1/A.WAV", "day 1/._A.WAV", "CONFIG.TXT", "b.flac"]:
        (tmp_path / name).touch()
    assert recordings_under(tmp_path) == [tmp_path / "b.flac", tmp_path / "day 1/A.WAV"]


def test_an_mp3_read_in_blocks_is_the_same_as_read_whole(tmp_path):
    soundfile.write(tmp_path / "x.mp3", noise(5, 0.1), RATE_HZ)
    with Recording(tmp_path / "x.mp3") as recording:
        in_blocks = np.concatenate(list(recording.blocks()))[:, 0]
    assert in_blocks == pytest.approx(soundfile.read(tmp_path / "x.mp3")[0], abs=1e-5)
