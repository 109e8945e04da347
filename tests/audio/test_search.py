import os

from edge.audio.search import recordings_under


def names(folder):
    return [str(path.relative_to(folder)) for path in recordings_under(folder)]


def test_hidden_twins_and_other_files_are_left_out_but_no_audio_is(tmp_path):
    (tmp_path / "day 1").mkdir()
    for name in ["day 1/A.WAV", "day 1/._A.WAV", "CONFIG.TXT", "b.flac", "c.m4a", "d.wv", "e.raw"]:
        (tmp_path / name).touch()
    (tmp_path / "FILE0001.CHK").write_bytes(b"RIFF\n\0\0\0WAVEfmt ")
    os.mkfifo(tmp_path / "pipe")
    assert names(tmp_path) == ["FILE0001.CHK", "b.flac", "c.m4a", "d.wv", "day 1/A.WAV", "e.raw"]


def test_linked_folders_are_entered_once_and_a_broken_link_is_not_passed_over(tmp_path):
    card, disk = tmp_path / "card", tmp_path / "disk"
    card.mkdir()
    disk.mkdir()
    (disk / "a.wav").touch()
    for name, target in {"again": disk, "linked": disk, "loop": card, "unplugged": tmp_path / "no"}.items():
        (card / name).symlink_to(target)
    assert names(card) == ["again/a.wav", "unplugged"]
