import gc
import itertools
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import soundfile

from edge.analysis.detectors import detectors_of
from edge.analysis.plan import make_plan
from edge.analysis.scorer import Detector, Excerpt, Waveform, score
from edge.audio.files import Recording
from edge.audio.samples import RATE_HZ
from edge.config.file import Config
from edge.detectors.evidence import Evidence
from edge.pipeline.lanes import Lane, Pipeline
from tests.audio.recordings import encoded, marker, pcm, wave

LOW_RATE_HZ = 4000
streams = []


class Meter:
    """Gives each second's peak as its logit, and notes each stream that it hears."""

    labels = ("peak",)

    def __init__(self, breaks_at=math.inf):
        self._rest, self._at, self._breaks_at = np.empty(0, np.float32), 0, breaks_at

    def push(self, samples):
        self._rest, evidence = np.concatenate([self._rest, samples]), []
        while len(self._rest) >= RATE_HZ:
            second, self._rest = np.split(self._rest, [RATE_HZ])
            if second.max() > self._breaks_at:
                raise ZeroDivisionError
            evidence.append(Evidence(self._at, self._at + RATE_HZ, self._at, second.max(keepdims=True)))
            self._at += RATE_HZ
        return evidence

    def flush(self):
        streams.append(self._at)
        self._rest, self._at = self._rest[:0], 0
        return []


@pytest.fixture
def meter():
    streams.clear()
    return Detector.of(Meter, "1")


def clicks(seconds, at_s=(), height=0.5):
    samples = np.random.default_rng(0).normal(0, 0.001, seconds * LOW_RATE_HZ)
    samples[[round((second + 0.5) * LOW_RATE_HZ) for second in at_s]] = height
    return samples


def saved(path, samples):
    path.write_bytes(wave(samples, LOW_RATE_HZ))
    return Excerpt(path)


def loud_seconds(result):
    return (result.tables[0].of_label("peak", 0.1)[0]["start"] / RATE_HZ).tolist()


def test_stored_evidence_gives_the_detections_of_the_streaming_pipeline(scene, models, tmp_path):
    plan = make_plan(Config(), models)
    pipeline = Pipeline(plan.lanes())
    with Recording(scene) as recording:
        live = [each for frames in recording.blocks() for each in pipeline.push(frames, recording.rate_hz)]
    live += pipeline.flush()

    def key(each):
        return each.end, each.label, each.phase, each.start, each.confidence, each.count, each.onsets

    for _ in ("heard", "stored"):
        [result] = score([Excerpt(scene)], detectors_of(models), floor_logit=-4, cache=tmp_path)
        replayed = result.tables[0].detections(plan.sound_rules) + result.tables[1].detections(
            plan.species_rules
        )
        assert sorted(map(key, replayed)) == sorted(map(key, live)) != []


@pytest.mark.parametrize("form", ["wav", "stale wav", "wavpack", "array"])
def test_a_long_recording_is_cut_so_that_each_window_is_heard_once(meter, tmp_path, form):
    at_s = [0, 383, 384, 407, 408, 415, 416, 791, 792, 999]
    samples, audio = clicks(1000, at_s), Excerpt(tmp_path / "long")
    if form == "array":
        audio = Waveform(samples, LOW_RATE_HZ)
    elif form == "wavpack":
        audio.path.write_bytes(encoded(samples, LOW_RATE_HZ, "wv", "wavpack"))
    else:
        audio.path.write_bytes(wave(samples, LOW_RATE_HZ, declared=99 if form == "stale wav" else None))
    shares = []
    [result] = score([audio], [meter], cache=False, jobs=1, on_progress=shares.append)
    assert (len(streams), sum(shares)) == (3, pytest.approx(1))
    assert result.tables[0].windows["start"].tolist() == list(range(0, 1000 * RATE_HZ, RATE_HZ))
    assert loud_seconds(result) == at_s
    assert (result.coverage.end_s, result.coverage.live_s) == (1000, 1000)


def test_cutting_a_recording_changes_the_threat_scores_by_no_more_than_int8_rounding(scene, models):
    samples, rate_hz = soundfile.read(scene, dtype="float32")
    samples, detector = np.resize(samples, 641 * rate_hz), detectors_of(models)[0]
    with ThreadPoolExecutor(2) as executor:
        [cut] = score([Waveform(samples, rate_hz)], [detector], executor=executor)
    [unbroken] = score([Waveform(lambda: samples, rate_hz)], [detector])
    assert cut.tables[0].windows["end"].tolist() == unbroken.tables[0].windows["end"].tolist()
    apart = np.abs(cut.tables[0].logits - unbroken.tables[0].logits)
    assert apart.mean() < 0.1 and apart.max() < 1.5


def test_time_runs_on_through_a_triggered_recorders_gaps(meter, tmp_path):
    burst = pcm(clicks(3, [1]))
    audio = saved(tmp_path / "060000T.WAV", np.concatenate([burst, marker(1600, LOW_RATE_HZ), burst]))
    [result] = score([audio], [meter], cache=False, jobs=1)
    assert (loud_seconds(result), result.coverage.end_s, result.coverage.live_s) == ([1, 1604], 1606, 6)


def test_an_interrupted_run_resumes_inside_a_long_file(meter, tmp_path):
    audio = [saved(tmp_path / "a.wav", clicks(2, [1])), saved(tmp_path / "b.wav", clicks(1000, [5, 900]))]

    def interrupt(share, steps=itertools.count()):  # noqa: B008
        if next(steps) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(score(audio, [meter], cache=tmp_path, jobs=1, on_progress=interrupt))
    streams.clear()
    assert [loud_seconds(each) for each in score(audio, [meter], cache=tmp_path, jobs=1)] == [[1], [5, 900]]
    assert len(streams) == 1


def test_only_a_changed_file_or_a_changed_model_is_heard_again(meter, tmp_path):
    audio, other = saved(tmp_path / "a.wav", clicks(3, [0])), Detector.of(Meter, "2")

    def streams_heard(*detectors):
        streams.clear()
        return loud_seconds(*score([audio], detectors, cache=tmp_path)), len(streams)

    assert streams_heard(meter) == ([0], 1)
    assert streams_heard(meter) == ([0], 0)
    assert streams_heard(meter, other) == ([0], 1)
    status = audio.path.stat()
    saved(audio.path, clicks(3, [1]))
    os.utime(audio.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert streams_heard(meter, other) == ([1], 2)


def test_a_file_that_trips_a_listener_is_named_and_leaves_no_trace_on_the_next(tmp_path):
    bad, good = saved(tmp_path / "bad.wav", clicks(3, [1], 0.9)), saved(tmp_path / "good.wav", clicks(3, [1]))
    first, second = score([bad, good], [Detector.of(partial(Meter, 0.7), "frail")], cache=False)
    assert "bad.wav: it could not be analysed" in first.error
    assert loud_seconds(second) == [1]


def test_a_file_that_vanishes_after_its_header_was_read_is_named(meter, tmp_path):
    (tmp_path / "card").mkdir()
    audio = [saved(tmp_path / "card" / name, clicks(2)) for name in ("a.wav", "b.wav")]
    results = score(audio, [meter], cache=False)
    assert next(results).error is None
    shutil.rmtree(tmp_path / "card")
    assert "b.wav: No such file" in next(results).error


def test_nothing_of_a_recording_waits_for_the_garbage_collector(meter):
    gc.collect()
    before = sum(type(each) is Lane for each in gc.get_objects())
    gc.disable()
    try:
        for _ in score((Waveform(clicks(2), LOW_RATE_HZ) for _ in range(20)), [meter], cache=False, jobs=1):
            pass
        assert sum(type(each) is Lane for each in gc.get_objects()) == before
    finally:
        gc.enable()
