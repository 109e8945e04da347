import csv
import io
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import soundfile

import edge
from edge.analysis import segments
from edge.analysis.settings import time_zone
from edge.detectors.species.large.model import LargeModel
from edge.detectors.species.listener import SpeciesListener
from tests.process import cli
from tests.samples import noise


@pytest.fixture(scope="module")
def found(scene):
    return list(edge.analyze(scene, cache=False))


def test_importing_the_package_loads_no_library():
    script = "import sys, edge; sys.exit(bool({'numpy', 'pydantic', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_detections_are_those_that_the_command_prints_and_make_a_data_frame(scene, found):
    import pandas

    columns = ["file", "label", "kind", "start_s", "end_s", "confidence"]
    printed = csv.DictReader(io.StringIO(cli("analyze", scene, "--format", "csv").stdout))
    frame = pandas.DataFrame(edge.analyze([scene]))
    assert frame[columns].astype(str).values.tolist() == [[row[name] for name in columns] for row in printed]
    assert [each.kind for each in found] == ["species", "gunshot", "chainsaw"]


def test_nothing_is_read_before_it_is_asked_for(scene, found):
    drawn = []
    detections = edge.analyze((drawn.append(n) or scene for n in range(10**9)), jobs=1, cache=False)
    assert not drawn
    assert next(detections) == found[0]
    assert len(drawn) < 30


@pytest.mark.parametrize("shape", ["float64", "int16", "channels last", "channels first"])
def test_an_array_gives_what_its_file_gives(scene, found, shape):
    samples, rate_hz = soundfile.read(scene, dtype="int16" if shape == "int16" else "float64")
    if "channels" in shape:
        samples = np.stack([samples, samples], axis=(shape == "channels last" and 1) or 0)
    assert list(edge.analyze(samples, rate_hz=rate_hz)) == [replace(each, file=None) for each in found]


def test_a_dead_channel_does_not_deafen_the_other(scene):
    samples, rate_hz = soundfile.read(scene)
    kinds = [each.kind for each in edge.analyze(np.c_[samples, samples * np.nan], rate_hz=rate_hz)]
    assert {"gunshot", "chainsaw"} <= set(kinds)


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (np.zeros(9000), {}, "needs its sample rate"),
        (np.zeros(9000), {"rate_hz": 48}, "48 Hz is outside"),
        (np.zeros((2, 2, 2)), {"rate_hz": 8000}, "is not audio"),
        ([0.0, 0.1], {}, "float is no path"),
        ("a.wav", {"rate_hz": 8000}, "gives its own rate"),
        ("a.wav", {"timezone": "Mars/Olympus"}, "is no time zone"),
        ("a.wav", {"hear_all": True}, "forest-edge birdnet"),
        ("a.wav", {"config": {"detekt": {}}}, 'did you mean "detect"'),
    ],
)
def test_bad_arguments_name_their_cause(audio, options, cause):
    with pytest.raises(edge.InputError, match=cause):
        list(edge.analyze(audio, **options))


def test_a_bad_file_is_a_warning_unless_no_file_could_be_read(scene, found):
    with pytest.warns(edge.RecordingWarning, match=r"missing\.wav: No such file"):
        assert list(edge.analyze(["missing.wav", scene])) == found
        with pytest.raises(edge.InputError, match=r"missing\.wav"):
            list(edge.analyze("missing.wav"))


def test_other_thresholds_and_possible_threats_need_no_second_pass(scene, found, monkeypatch):
    list(edge.analyze(scene))
    monkeypatch.delattr(segments, "play")
    config = {"detect": {"gunshot": {"threshold": 0.999_999_999, "possible_threshold": 0.3}}}
    assert list(edge.analyze(scene, config)) == [each for each in found if each.kind != "gunshot"]
    [shot] = [each for each in edge.analyze(scene, config, possible=True) if each.kind == "gunshot"]
    assert (shot.possible, shot.start_s) == (True, pytest.approx(18, abs=0.5))


@pytest.mark.parametrize(("threshold", "timed_from"), [(0.5, 0.1), (0.03, 0.03)])
def test_rounds_are_timed_down_to_the_lowest_threshold_in_force(scene, monkeypatch, threshold, timed_from):
    asked, play = [], segments.play
    monkeypatch.setattr(segments, "play", lambda *task: asked.append(task[1][0].timed_from) or play(*task))
    list(
        edge.analyze(
            scene,
            {"detect": {"gunshot": {"threshold": threshold, "possible_threshold": threshold}}},
            cache=False,
        )
    )
    assert asked == [timed_from]


def test_times_follow_the_zone_given_or_else_the_nodes(scene, found, tmp_path):
    path, config = shutil.copy(scene, tmp_path / "20240501_060000.wav"), {"node": {"timezone": "Asia/Tokyo"}}
    since = timedelta(seconds=found[0].start_s)
    assert next(edge.analyze(path)).time is None
    assert next(edge.analyze(path, config)).time == datetime(2024, 4, 30, 21, tzinfo=UTC) + since
    assert (
        next(edge.analyze(path, config, timezone="-6")).time == datetime(2024, 5, 1, 12, tzinfo=UTC) + since
    )


@pytest.mark.parametrize(
    ("name", "hours"), [("UTC-5", -5), ("+0930", 9.5), ("utc", 0), ("America/Belize", -6)]
)
def test_a_zone_is_a_name_or_an_offset(name, hours):
    assert datetime(2024, 1, 1, tzinfo=time_zone(name)).utcoffset() == timedelta(hours=hours)


def test_a_dask_cluster_gives_the_same_detections(scene, found):
    from dask.distributed import Client

    cluster = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**cluster) as client:
        assert list(edge.analyze([scene] * 3, executor=client.get_executor(), cache=False)) == 3 * found


def test_a_listener_with_no_rules_is_not_run(scene, found, monkeypatch):
    monkeypatch.setattr(SpeciesListener, "push_each", lambda *_: pytest.fail("it ran"))
    config = {"detect": {"species": {"enabled": False}}}
    assert list(edge.analyze(scene, config, cache=False)) == [
        each for each in found if each.kind != "species"
    ]


def test_hear_all_gives_the_large_model_every_window(birdnet, monkeypatch):
    runs, run_whole = [], LargeModel.run_whole
    monkeypatch.setattr(LargeModel, "run_whole", lambda *given: runs.append(1) or run_whole(*given))
    config = {"species": {"second_opinion": {"model": str(birdnet.model), "labels": str(birdnet.labels)}}}
    list(edge.analyze(noise(12, 0.01), config, rate_hz=24_000, hear_all=True))
    assert len(runs) >= 4
