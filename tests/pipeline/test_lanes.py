import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.analysis.plan import make_plan
from edge.audio.files import Recording
from edge.audio.samples import RATE_HZ
from edge.audio.source import CHUNK_S
from edge.config.file import Config
from edge.pipeline.lanes import Lane, Pipeline
from tests.samples import noise


def detect(models, chunks, rate_hz):
    pipeline = Pipeline(make_plan(Config(), models).lanes())
    return [each for frames in chunks for each in pipeline.push(frames, rate_hz)] + pipeline.flush()


@pytest.fixture(scope="module")
def frames(scene):
    return soxr.resample(soundfile.read(scene, dtype="float32", always_2d=True)[0], RATE_HZ, 48_000)


@pytest.fixture(scope="module")
def expected(models, frames):
    return detect(models, [frames], 48_000)


@settings(max_examples=6)
@given(cuts=st.lists(st.integers(0, 40 * 48_000), max_size=200).map(sorted))
def test_any_chunking_gives_the_same_alerts(models, frames, expected, cuts):
    assert len(expected) >= 6
    assert detect(models, np.split(frames, cuts), 48_000) == expected


@pytest.mark.parametrize(
    ("name", "rate_hz", "change"),
    [
        ("stereo.wav", 44_100, lambda x: np.hstack([x, 0.8 * x])),
        ("compressed.mp3", 48_000, lambda x: x),
        ("high.flac", 96_000, lambda x: x),
        ("quiet.wav", 48_000, lambda x: x * 10**-1.5),
        ("offset.wav", 48_000, lambda x: x + 0.2),
        ("dead-left.wav", 48_000, lambda x: np.hstack([0 * x, x])),
        ("opposed.wav", 48_000, lambda x: np.hstack([x, -x])),
    ],
)
def test_a_scene_raises_the_same_alerts_however_it_was_recorded(
    models, frames, expected, tmp_path, name, rate_hz, change
):
    soundfile.write(tmp_path / name, change(soxr.resample(frames, 48_000, rate_hz)), rate_hz)
    with Recording(tmp_path / name) as recording:
        found = detect(models, recording.blocks(), rate_hz)
    began = [{each.label: each.began / RATE_HZ for each in detections} for detections in (found, expected)]
    assert began[0] == pytest.approx(began[1], abs=3)


@pytest.mark.parametrize("ending", ["flush", "gap", "pause", "reload"])
def test_gathered_audio_is_never_lost(models, frames, ending):
    plan = make_plan(Config(), models)

    def evidence(batch_s):
        lane, heard = Lane(models.species, plan.species_rules, batch_s), []
        lane.on_evidence = heard.extend
        pipeline = Pipeline([lane])
        pipeline.push(frames[: 15 * 48_000], 48_000)
        if ending == "gap":
            pipeline.skip(5)
        if ending == "reload":
            lane.configure(models.species, plan.species_rules, pipeline.position)
        lane.paused = ending == "pause"
        pipeline.push(frames[:24_000], 48_000)
        before_the_end = len(heard)
        pipeline.flush()
        return [(each.start, each.end, each.logits.tolist()) for each in heard], before_the_end

    (eager, eager_count), (gathered, gathered_count) = evidence(0), evidence(60)
    assert gathered == eager != []
    assert (gathered_count == 0) == (ending == "flush")
    assert gathered_count <= eager_count


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 24_000, 44_100, 48_000, 192_000])
def test_a_live_chunk_is_judged_as_it_arrives_also_after_a_gap_or_a_pause(models, rate_hz):
    (sounds, _), heard = make_plan(Config(), models).lanes(live=True), []
    sounds.on_evidence = heard.extend
    pipeline, chunk = Pipeline([sounds]), noise(CHUNK_S, rate_hz=rate_hz)[:, None]
    for second in range(40):
        if second == 10:
            pipeline.skip(0.3)
        sounds.paused = second == 20
        heard.clear()
        pipeline.push(chunk, rate_hz)
        assert len(heard) == 2 or sounds.paused
    pipeline.flush()


SECONDS = np.arange(30 * RATE_HZ) / RATE_HZ
BROKEN = {
    "zeros": lambda: 0 * SECONDS,
    "constant": lambda: 0 * SECONDS + 0.4,
    "clicks": lambda: noise(30) + 0.9 * (SECONDS % 1 == 0),
    "clicks in silence": lambda: 0.9 * (SECONDS % 1 == 0),
    "hum": lambda: noise(30) + sum(0.2 / n * np.sin(2 * np.pi * 50 * n * SECONDS) for n in range(1, 12)),
    "buzz": lambda: noise(30) + 0.2 * (SECONDS * 120 % 1),
    "clipping": lambda: np.clip(noise(30, 3), -1, 1),
    "wakes up": lambda: noise(30, 0.05) * (SECONDS > 10),
    "drop-outs": lambda: noise(30, 0.05) * (SECONDS % 3 > 0.4),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_microphone_invents_nothing(models, fault):
    assert detect(models, [BROKEN[fault]().astype(np.float32)[:, None]], RATE_HZ) == []
