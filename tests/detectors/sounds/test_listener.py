from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from edge.audio.synthetic import chainsaw, gunshot
from edge.detectors.kinds import THREATS
from edge.detectors.sounds.listener import SoundListener
from edge.detectors.sounds.network import network_files
from edge.models.bundle import load_bundle, save_bundle, shipped
from edge.pipeline.incidents import Incidents, logit_of
from edge.pipeline.rules import default_rule
from edge.system.errors import InputError
from edge.training.augment import coloured_noise, mix, reverberate

BUNDLE = load_bundle(shipped("sounds"), "sounds")
LISTENER = SoundListener(BUNDLE)
TIME_S = np.arange(12 * RATE_HZ) / RATE_HZ
FOREST = coloured_noise(len(TIME_S), np.random.default_rng(0)) / 300
WHITE = np.random.default_rng(1).standard_normal(len(TIME_S))


def hear(*chunks):
    return [each for chunk in chunks for each in LISTENER.push(chunk.astype(np.float32))] + LISTENER.flush()


def hits(samples, label, thresholds=BUNDLE.manifest.thresholds):
    column, limit = LISTENER.labels.index(label), logit_of(thresholds[label])
    return [each for each in hear(samples) if each.logits[column] >= limit]


def with_shot(background, at_s, seed=1):
    rng = np.random.default_rng(seed)
    return mix(reverberate(gunshot(rng), rng, 1.2, 0), background, 22, round(at_s * RATE_HZ))


def shots_counted(samples):
    rule = default_rule("gunshot", BUNDLE.manifest.thresholds["gunshot"])
    incidents = Incidents(LISTENER.labels, {"gunshot": rule})
    return (incidents.push(hear(samples), len(samples)) + incidents.flush())[-1].count


@given(st.lists(st.integers(0, 40_000), max_size=8))
def test_any_chunking_gives_identical_evidence(cuts):
    def plain(evidence):
        return [(each.start, each.end, each.onset, each.logits.tolist()) for each in evidence]

    sound = with_shot(FOREST[:40_000], 0.3)
    assert plain(hear(*np.split(sound, sorted(cuts)))) == plain(hear(sound))


@given(st.integers(0, 4 * RATE_HZ))
def test_evidence_covers_the_audio_and_stays_inside_it(length):
    evidence = hear(FOREST[:length])
    assert max((each.end for each in evidence), default=0) == length
    assert all(0 <= each.start <= each.onset < each.end for each in evidence)


@pytest.mark.parametrize("at_s", [4.0, 4.1, 4.2, 4.3, 4.4])
def test_a_shot_is_heard_within_a_second_and_a_half_and_timed(at_s):
    first = hits(with_shot(FOREST, at_s), "gunshot")[0]
    assert first.end / RATE_HZ - at_s <= 1.5
    assert first.onset / RATE_HZ == pytest.approx(at_s + 0.1, abs=0.15)


def test_one_shot_counts_once_and_two_count_twice():
    assert shots_counted(with_shot(FOREST, 2)) == 1
    assert shots_counted(with_shot(FOREST, 2) + with_shot(FOREST, 7) - FOREST) == 2


def test_a_shot_in_the_last_moments_is_judged_by_flush():
    assert hits(with_shot(FOREST, 4)[: round(4.9 * RATE_HZ)], "gunshot")


def test_a_near_saw_is_heard_within_four_seconds():
    first = hits(mix(chainsaw(8, np.random.default_rng(0)), FOREST, 20, 3 * RATE_HZ), "chainsaw")[0]
    assert 3 < first.end / RATE_HZ <= 7


def test_a_saw_is_heard_from_the_start_of_the_stream_to_the_end():
    heard = hits(mix(chainsaw(60, np.random.default_rng(1)), np.tile(FOREST, 5), 15), "chainsaw")
    assert heard[0].end < 4 * RATE_HZ
    assert heard[-1].end > 56 * RATE_HZ


def test_a_shot_is_still_heard_30_db_quieter_in_16_bits():
    assert hits(np.rint(with_shot(FOREST, 4) / 32 * 32768) / 32768, "gunshot")


FAULTS = {
    "zeros": 0 * TIME_S,
    "constant": 0.3 + 0 * TIME_S,
    "clicks": 0.9 * (TIME_S % 1 == 0.5),
    "clicks in a forest": FOREST + 0.9 * (TIME_S % 1 == 0.5),
    "hum": np.sin(2 * np.pi * 50 * TIME_S) / 3 + FOREST,
    "buzz": np.sign(np.sin(2 * np.pi * 60 * TIME_S)) / 3,
    "rectified hum": np.abs(np.sin(2 * np.pi * 50 * TIME_S)) / 3 + FOREST,
    "white noise": WHITE / 10,
    "clipping": np.clip(WHITE * 20, -1, 1),
    "dropout": FOREST * (np.abs(TIME_S - 5) > 0.7),
    "jump in gain": FOREST * np.where(TIME_S > 5, 30, 1),
    "fade-in": FOREST * np.minimum(TIME_S / 0.3, 1) ** 2,
    "half a second": FOREST[: RATE_HZ // 2],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_microphone_raises_no_threat(fault):
    assert [label for label in THREATS if hits(FAULTS[fault], label)] == []


@pytest.mark.parametrize("label", THREATS)
def test_most_real_near_scenes_raise_their_threat_and_many_are_sure(shared_data, label):
    scenes = [load(path) for path in sorted((shared_data / "scenes" / label).glob("near-*"))[::2]]
    assert np.mean([bool(hits(each, label, BUNDLE.manifest.possible_thresholds)) for each in scenes]) > 0.7
    assert np.mean([bool(hits(each, label)) for each in scenes]) > 0.4


def test_a_second_stage_that_wakes_late_hears_the_window_as_if_it_had_never_slept(tmp_path):
    def gunshot_logits(networks):
        pair = [BUNDLE.read(name) for name in network_files(0)]
        files = {
            name: data for n in range(networks) for name, data in zip(network_files(n), pair, strict=True)
        }
        listener = SoundListener(save_bundle(tmp_path / str(networks), BUNDLE.manifest, files, ""))
        return [each.logits[listener.labels.index("gunshot")] for each in listener.push(with_shot(FOREST, 8))]

    alone = gunshot_logits(1)
    assert max(alone) > 0
    assert gunshot_logits(3) == pytest.approx(alone, abs=1e-5)


def test_a_bundle_with_newer_features_is_refused():
    manifest = BUNDLE.manifest.model_copy(update={"settings": BUNDLE.manifest.settings | {"features": 2}})
    with pytest.raises(InputError, match="upgrade"):
        SoundListener(replace(BUNDLE, manifest=manifest))
