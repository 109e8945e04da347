import csv
import re
import shutil
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import soundfile
from PIL import Image

from edge.analysis.files import expand
from edge.analysis.plan import make_plan
from edge.analysis.results import AnalysisOptions
from edge.analysis.survey.activity import SurveyActivity
from edge.analysis.survey.folder import SurveyFolder
from edge.analysis.survey.sites import sites_of
from edge.analysis.tally import FileTally
from edge.audio.triggered import Marker
from edge.config.file import Config
from edge.system.errors import InputError
from tests.analysis.results import result_of

BIRD = "Parus major"


@pytest.fixture
def plan(models):
    return make_plan(Config(), models)


@pytest.mark.parametrize(
    "sites",
    [
        {"/card/a.wav": "card", "/card/20240501/b.wav": "card"},
        {
            "/x/ridge/Data/SMA1_20240501_060000.wav": "ridge",
            "/x/river/Data/SMA2_20240501_060000.wav": "river",
        },
        {"/x/north/1/a.wav": "north/1", "/x/south/1/a.wav": "south/1"},
        {"/x/2024-05/ridge/a.wav": "ridge", "/x/2024-06/ridge/a.wav": "ridge", "/x/2024-06/bog/a.wav": "bog"},
        {"/x/SMA1_20240501_060000.wav": "SMA1", "/x/SMA2_20240501_060000.wav": "SMA2"},
        {"/x/001_20240501_060000.wav": "x", "/x/002_20240501_070000.wav": "x"},
    ],
)
def test_a_site_is_a_folder_or_a_recorder_that_shares_one(sites):
    assert sites_of(list(sites)) == sites


def test_effort_is_shared_out_by_the_local_hour_without_gaps(plan):
    activity, options = SurveyActivity(), AnalysisOptions(zone=ZoneInfo("Asia/Kolkata"))
    stamp, markers = datetime(2024, 5, 1, 18, tzinfo=UTC), [Marker(2700 * 16_000, 3600 * 16_000)]
    hits = [(BIRD, 10), (BIRD, 100), (BIRD, 1900)]
    activity.add("a", result_of(plan, "a.wav", 7200, hits, options, 3600, stamp=stamp, markers=markers))
    effort_h = {(hour.day.day, hour.hour): hours for hour, hours in activity.effort_h.items()}
    assert effort_h == pytest.approx({(1, 23): 0.5, (2, 0): 0.25, (2, 1): 0.25})
    [counts] = activity.counts.values()
    assert {hour.hour: (n.detections, n.bouts) for hour, n in counts.items()} == {23: (1, 2), 0: (1, 1)}


def write(folder, plan, results):
    tally = FileTally()
    with SurveyFolder(folder, [each.file for each in results], plan, AnalysisOptions(jobs=1)) as survey:
        for result in results:
            tally.add(result)
            survey.add(result)
        return survey.finish(tally)


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture
def results(plan, scene, tmp_path):
    files = []
    for site in ("=<script>", "river"):
        (tmp_path / site).mkdir()
        files.append(shutil.copy(scene, tmp_path / site))
    song = [(BIRD, start_s, 6.0 + index) for index, start_s in enumerate((0, 8, 16, 24))]
    return [
        result_of(plan, files[0], 36, song, stamp=datetime(2024, 5, 1, 6, tzinfo=UTC)),
        result_of(plan, files[1], 36, [("gunshot", 18)]),
    ]


def test_the_folder_has_tables_the_best_clips_and_a_report_that_stands_alone(plan, results, tmp_path):
    out = tmp_path / "out"
    assert write(out, plan, results) == []
    columns = ("site", "date", "hour", "label", "detections", "bouts", "effort_h", "bouts_per_h")
    assert [[row[name] for name in columns] for row in table(out / "summary.csv")] == [
        ["'=<script>", "2024-05-01", "6", BIRD, "1", "4", "0.01", "400.0"],
        ["river", "", "", "gunshot", "1", "1", "0.01", "100.0"],
    ]
    assert [row["label"] for row in table(out / "detections.csv")] == [BIRD, "gunshot"]
    clips = table(out / "clips.csv")
    assert [float(row["start_s"]) for row in clips] == [22, 14, 6, 16]
    for row in clips:
        assert soundfile.info(out / row["clip"]).duration == pytest.approx(6)
        assert Image.open((out / row["clip"]).with_suffix(".png")).width > 400
    page = (out / "report.html").read_text("utf-8")
    assert (page.count("<svg"), page.count("<audio"), "<script" in page) == (5, 4, False)
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:", "#labe"}


def test_a_second_survey_replaces_only_its_own_files_and_its_clips_are_never_analysed(
    plan, results, tmp_path
):
    out = tmp_path / "out"
    write(out, plan, results)
    (out / "clips/notes.txt").touch()
    write(out, plan, results[1:])
    names = sorted(path.name for path in (out / "clips").iterdir())
    assert names == ["gunshot-river-1.png", "gunshot-river-1.wav", "notes.txt"]
    assert expand([str(tmp_path)]) == [each.file for each in results]


def test_an_interrupted_survey_leaves_the_last_one_whole(plan, results, tmp_path):
    write(out := tmp_path / "out", plan, results)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    with SurveyFolder(out, [results[1].file], plan, AnalysisOptions()) as survey:
        survey.add(results[1])
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before


def test_a_users_own_file_is_not_overwritten(plan, results, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match=r"summary\.csv would be overwritten"):
        write(tmp_path, plan, results)
