from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from edge.analysis.plan import make_plan
from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from edge.audio.source import Chunk, Moment
from edge.audio.synthetic_song import SPECIES
from edge.detectors.species.listener import SpeciesListener
from edge.node.clips import CLIP_S
from edge.node.live_pipeline import LivePipeline
from edge.system import clock
from tests.config.test_file import parse
from tests.samples import noise


def chunks(samples, start_s=0.0, recorded=False):
    for n, block in enumerate(samples.reshape(-1, RATE_HZ // 2)):
        yield Chunk(block[:, None], RATE_HZ, Moment(start_s + (n + 1) / 2, recorded))


@pytest.fixture
def hear(models):
    def hear(source, settings=""):
        detections = []
        pipeline = LivePipeline(make_plan(parse(settings), models), clock.Clock(False), detections.extend)
        for chunk in source:
            pipeline.take(chunk)
        pipeline.flush()
        return {
            pipeline.plan.kind_of(detection.label) for detection in detections if not detection.possible
        }, pipeline

    return hear


def test_a_node_that_falls_behind_sheds_species_keeps_threats_and_says_so(hear, scene):
    kinds, pipeline = hear(replace(chunk, lag_s=6) for chunk in chunks(load(scene)))
    assert kinds == {"gunshot", "chainsaw"}
    assert pipeline.seconds.species_shed == pipeline.seconds.analysed == 40


def test_a_second_of_threats_is_reported_before_the_gathered_species_work_begins(models, monkeypatch):
    order = []
    monkeypatch.setattr(
        SpeciesListener, "push_each", lambda _, blocks: order.append("species") or [[]] * len(blocks)
    )
    pipeline = LivePipeline(
        make_plan(parse(""), models), clock.Clock(False), lambda _: order.append("report")
    )
    for chunk in chunks(noise(17)):
        order.append("chunk")
        pipeline.take(chunk)
    batch = order.index("species")
    assert order[batch - 2 : batch] == ["chunk", "report"]
    pipeline.flush()


def test_species_come_back_once_the_lag_is_gone(hear, scene):
    source = list(chunks(np.concatenate([noise(40, 0.002), load(scene)])))
    kinds, pipeline = hear([replace(source[0], lag_s=6), *source[1:]])
    assert "species" in kinds
    assert pipeline.seconds.species_shed == pytest.approx(30, abs=1)


def test_the_splice_of_an_overflow_is_no_sure_gunshot_and_its_loss_is_counted(hear):
    loud = list(
        chunks(noise(8, 0.2) * np.exp(-np.arange(8 * RATE_HZ) / 6000, dtype=np.float32) + noise(8), 10)
    )
    kinds, pipeline = hear([*chunks(noise(8)), replace(loud[0], spliced=True), *loud[1:]])
    assert kinds == set()
    assert pipeline.seconds.lost == 2


@pytest.mark.parametrize(("hour", "heard"), [(12, False), (23, True)])
def test_listening_windows_follow_the_recorder_s_time(hear, scene, hour, heard):
    source = chunks(load(scene), datetime(2027, 1, 1, hour, tzinfo=UTC).timestamp(), recorded=True)
    kinds, _ = hear(source, "node: {timezone: UTC}\ndetect: {gunshot: {listen: 18:00 to 06:00}}")
    assert ("gunshot" in kinds) == heard
    assert "chainsaw" in kinds


def test_an_unsynced_clock_closes_no_window(hear, scene, monkeypatch):
    monkeypatch.setattr(clock, "kernel_is_synced", lambda: False)
    hour = (datetime.now(UTC).hour + 12) % 24
    kinds, _ = hear(chunks(load(scene)), f"detect: {{gunshot: {{listen: {hour}:00 to {hour}:01}}}}")
    assert "gunshot" in kinds


@pytest.mark.parametrize("quiet_s", [20, 22, 24, 26])
@pytest.mark.parametrize("guided", [False, True])
def test_a_late_species_alert_still_finds_its_clip(request, models, scene, quiet_s, guided):
    if guided:
        opinion = request.getfixturevalue("birdnet")
        models = replace(models, species=SpeciesListener(models.species_bundle, opinion))
    clips = []

    def cut_clips(detections):
        starts = [each.end - CLIP_S * RATE_HZ for each in detections if each.label == SPECIES]
        clips.extend(pipeline.history.between(start, start + CLIP_S * RATE_HZ) for start in starts)

    # BirdNET is not taken in by a synthesised song.
    plan = make_plan(parse(f"detect: {{{SPECIES}: {{threshold: 0.001}}}}"), models)
    pipeline = LivePipeline(plan, clock.Clock(False), cut_clips)
    for chunk in chunks(np.concatenate([noise(quiet_s, 0.002), load(scene), noise(20, 0.002)])):
        pipeline.take(chunk)
    lengths = {len(clip) for clip in clips}
    pipeline.flush()
    assert lengths == {CLIP_S * RATE_HZ}
