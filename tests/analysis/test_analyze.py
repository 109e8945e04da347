import csv
import shutil

import pytest

from edge.analysis import formats
from edge.analysis.plan import make_plan
from edge.analysis.recording import analyse
from edge.config.file import Config
from tests.process import cli, json_lines


@pytest.fixture
def folder(scene, tmp_path):
    (tmp_path / "card").mkdir()
    shutil.copy(scene, tmp_path / "card/a.WAV")
    (tmp_path / "card/b.wav").touch()
    (tmp_path / "card/c.wav").write_bytes(scene.read_bytes()[: 24 * 48_000])
    return tmp_path


def test_bad_files_are_named_the_rest_go_on_and_jobs_change_nothing(folder):
    one, two = (cli("analyze", "./card", "--format", "jsonl", "--jobs", jobs, cwd=folder) for jobs in (1, 2))
    assert (one.returncode, one.stdout, one.stderr) == (two.returncode, two.stdout, two.stderr)
    assert "b.wav: the file is empty" in one.stderr
    assert "c.wav: it is cut off" in one.stderr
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


@pytest.fixture
def result(scene, models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = shutil.copy(scene, '=1+1,"x"\t.wav')
    return analyse(name, make_plan(Config(), models), False, lambda share: None)


def test_csv_has_a_row_for_each_incident_and_no_formula(result):
    rows = list(csv.DictReader(formats.INCIDENT_WRITERS["csv"]([result])))
    assert [row["kind"] for row in rows] == ["species", "gunshot", "chainsaw"]
    assert {row["file"] for row in rows} == {f"'{result.file}"}


def test_raven_and_audacity_times_run_on_from_file_to_file(result):
    raven = list(csv.DictReader(formats.INCIDENT_WRITERS["raven"]([result, result]), delimiter="\t"))
    shots = [float(row["Begin Time (s)"]) for row in raven if row["Annotation"] == "gunshot"]
    assert shots == pytest.approx([18, 58], abs=0.5)
    labels = [line.split("\t") for line in formats.INCIDENT_WRITERS["audacity"]([result, result])]
    assert [float(start) for start, _, label in labels if label == "gunshot"] == shots


def test_the_table_has_a_line_for_each_incident(result):
    _, *lines = formats.INCIDENT_WRITERS["table"]([result])
    assert [line.split()[3] for line in lines] == ["species", "gunshot", "chainsaw"]


def test_one_file_over_two_processes_gives_the_same_result(scene):
    for options in ([], ["--scores"]):
        one, two = (
            cli("analyze", scene, "--format", "jsonl", "-j", jobs, *options).stdout for jobs in (1, 2)
        )
        assert one == two != ""
