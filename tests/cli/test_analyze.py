import csv
import os
import shutil

import numpy as np
import pytest
import soundfile

from tests.process import cli, json_lines


@pytest.fixture
def folder(scene, tmp_path):
    (tmp_path / "card").mkdir()
    shutil.copy(scene, tmp_path / "card/a.WAV")
    (tmp_path / "card/b.wav").touch()
    (tmp_path / "card/c.wav").write_bytes(scene.read_bytes()[: 24 * 48_000])
    os.mkfifo(tmp_path / "card/d.wav")
    (tmp_path / "card/CONFIG.TXT").touch()
    return tmp_path


def test_bad_files_are_named_and_counted_and_the_rest_go_on(folder):
    one = cli("analyze", "./card", "--format", "jsonl", "-o", "out", cwd=folder)
    assert one.returncode == 1
    assert "b.wav: the file is empty" in one.stderr
    assert "c.wav: it is cut off" in one.stderr
    assert "2 files could not be read, wholly or in part. 1 file had a flaw" in one.stderr
    assert "1 file left out as not audio (.txt)" in one.stderr
    statuses = [row["status"] for row in csv.DictReader((folder / "out/files.csv").read_text().splitlines())]
    assert statuses == ["analysed", "unreadable", "analysed", "unreadable"]
    shots = [row for row in json_lines(one.stdout) if row["kind"] == "gunshot"]
    assert [(row["file"], row["phase"]) for row in shots] == [
        (f"./card/{name}", phase) for name in ("a.WAV", "c.wav") for phase in ("start", "end")
    ]
    assert all(17.5 < row["start_s"] < 18.5 < row["end_s"] + 0.5 for row in shots)


def test_scores_give_one_line_a_file_with_every_label(scene, models):
    [line] = json_lines(cli("analyze", "--scores", "--format", "jsonl", scene).stdout)
    assert line["file"] == str(scene)
    assert list(line["scores"]) == [*models.sounds.labels, *models.species.labels]
    assert list(line["hmm_scores"]) == list(models.species.labels)
    assert line["scores"]["gunshot"] > 0 > line["scores"]["Pica pica"]


def test_one_long_file_over_two_processes_gives_the_same_result(scene, tmp_path):
    samples, rate_hz = soundfile.read(scene, dtype="int16")
    quiet = np.zeros(370 * rate_hz, np.int16)
    soundfile.write(tmp_path / "long.wav", np.concatenate([quiet, samples, quiet[: 240 * rate_hz]]), rate_hz)
    one, two = (
        cli("analyze", tmp_path / "long.wav", "--format", "jsonl", "--no-cache", "-j", jobs)
        for jobs in (1, 2)
    )
    assert (one.stdout, one.stderr) == (two.stdout, "")
    assert {"gunshot", "chainsaw"} <= {row["kind"] for row in json_lines(one.stdout)}
