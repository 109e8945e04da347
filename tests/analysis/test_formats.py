import csv
from pathlib import Path

import pytest

from edge.analysis.formats import output_format
from edge.analysis.plan import make_plan
from edge.analysis.results import AnalysisOptions
from edge.audio.triggered import Marker
from edge.config.document import Origin
from edge.config.file import validated
from tests.analysis.results import SURE, result_of
from tests.process import json_lines

BIRD = "Parus major"
SONG = [(BIRD, 10, SURE, (3000, 4000)), (BIRD, 13, SURE, (3500, 5000)), (BIRD, 200, SURE, (6000, 9000))]


@pytest.fixture
def plan(models):
    detect = {"gunshot": {"threshold": 0.9, "possible_threshold": 0.4}}
    return make_plan(validated({"detect": detect}, Origin()), models)


def printed(style, *results, possible=False):
    output = output_format(style, False, possible, None)
    return [*filter(None, [output.header]), *(line for result in results for line in output.lines(result))]


def boxes(*results):
    rows = list(csv.DictReader(printed("raven", *results), delimiter="\t"))
    columns = ("Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)", "File Offset (s)")
    return [[float(row[column]) for column in columns] for row in rows], rows


def test_an_incident_is_one_row_and_each_of_its_bouts_a_box_with_its_band(plan):
    result = result_of(plan, "dawn.wav", 720, SONG)
    assert len(printed("table", result)) == len(printed("csv", result)) == 2
    found, rows = boxes(result)
    assert found == [[10, 15, 2900, 5100, 10], [200, 202, 5900, 8000, 200]]
    assert {row["Begin Path"] for row in rows} == {str(Path.cwd() / "dawn.wav")}
    assert printed("audacity", result)[:2] == [f"10.000\t15.000\t{BIRD}", "\\\t2900\t5100"]


def test_boxes_run_on_from_file_to_file_and_ignore_what_a_triggered_recorder_left_out(plan):
    triggered = result_of(plan, "T.WAV", 1811, [("gunshot", 1803)], markers=[Marker(16_000, 1800 * 16_000)])
    plain = result_of(plan, "a.wav", 60, [("gunshot", 5)])
    assert boxes(triggered, plain)[0] == [[3.016, 5.016, 0, 8000, 3.016], [16.016, 18.016, 0, 8000, 5]]
    assert [line.split("\t")[0] for line in printed("audacity", triggered, plain)[::2]] == ["3.016", "16.016"]
    assert triggered.detections[0].start_s == 1803


def test_a_files_name_stays_text_in_a_spreadsheet(plan):
    result = result_of(plan, '=1+1,"x"\t.wav', 720, SONG)
    assert [row["file"] for row in csv.DictReader(printed("csv", result))] == [f"'{result.file}"]
    assert len({line.count("\t") for line in printed("raven", result)}) == 1


@pytest.mark.parametrize("style", ["table", "csv", "jsonl", "raven", "audacity"])
def test_a_possible_threat_is_printed_only_on_request_and_is_marked(plan, style):
    hits = [("gunshot", 5, 0.0)]
    assert "gunshot" not in "".join(printed(style, result_of(plan, "a.wav", 60, hits)))
    lines = printed(style, result_of(plan, "a.wav", 60, hits, AnalysisOptions(possible=True)), possible=True)
    if style == "csv":
        assert [row["possible"] for row in csv.DictReader(lines)] == ["True"]
    elif style == "jsonl":
        assert [row["possible"] for row in json_lines("\n".join(lines))] == [True, True]
    else:
        assert "possible gunshot" in "".join(lines)
