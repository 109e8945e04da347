from pathlib import Path

import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.detectors.species.features import INPUT_SHAPE, MEL, mel_power
from edge.training.corpus import Corpus, Dataset
from edge.training.hmm.recordings import TrackedClip
from edge.training.species.field import labelled_targets, read_calls
from edge.training.species.roles import AMBIENCE, FIELD, FOCAL, OTHER
from edge.training.species.scene import SpeciesScene, classes_of
from edge.training.species.spectra import STRIDE, locate
from tests.dsp.tracks.signals import chirp, scene

SOUNDS = {
    (FOCAL, "low"): scene(8, [(2, chirp(900, 1000, 0.3))]),
    (FOCAL, "high"): scene(8, [(2, chirp(6000, 7000, 0.3))]),
    (OTHER, "silence"): np.zeros(RATE_HZ, np.float32),
    (OTHER, "frog"): scene(1, [(0.2, chirp(400, 500, 0.3))]),
    (AMBIENCE, "wind"): scene(8, []),
    (FIELD, ""): scene(5, []),
}


@pytest.fixture
def species_scene(tmp_path):
    clips = {key: Clip(Path(key[1]), key[1], "a") for key in SOUNDS}
    corpus = Corpus([Dataset(tmp_path, role, [clip]) for (role, _), clip in clips.items()])
    tracked = {clip: TrackedClip("", "", [], 0, mel_power(SOUNDS[key])) for key, clip in clips.items()}
    assert classes_of(corpus) == ("high", "low", "frog", "background", "transposed song")
    return SpeciesScene(corpus, tracked, classes_of(corpus), 0)


def test_training_windows_are_drawn_where_the_bird_sings():
    (spectrum,) = locate([("bird", "a", mel_power(scene(8, [(6, chirp(3000, 4000, 0.3))])))])
    rng = np.random.default_rng(0)
    times_s = np.array([spectrum.likely_frame(rng) for _ in range(200)]) * MEL.hop / RATE_HZ
    assert np.mean(np.abs(times_s - 6.15) < 0.2) > 0.8
    assert spectrum.lull * MEL.hop / RATE_HZ < 3


def test_windows_are_finite_and_hold_every_class_and_whole_choruses(species_scene):
    batch = species_scene.batch(200)
    assert batch.inputs[0].shape == (200, *INPUT_SHAPE)
    assert np.isfinite(batch.inputs[0]).all()
    assert batch.present.max(axis=0).tolist() == [1] * 5
    assert (batch.present[:, :2] == 1).all(axis=1).any()
    assert species_scene.batch(20, frames=96).inputs[0].shape == (40, 48, *INPUT_SHAPE[1:])


def test_unlabelled_clips_are_drawn_only_once_they_have_targets(species_scene):
    before = set(species_scene.batch(200).sources)
    (spectrum,) = species_scene.admit_unlabelled()
    spectrum.targets[:] = 0.125
    batch = species_scene.batch(200, chorus=False)
    assert (guessed := set(batch.sources[(batch.present == 0.125).all(axis=1)]))
    assert not guessed & before


def test_a_sound_that_passes_for_a_species_is_drawn_more_often(species_scene):
    def frogs(batch):
        return batch.present[:, 2] > 0

    first = species_scene.batch(200, chorus=False)
    for _ in range(5):
        species_scene.note_false_alarms(first, np.where(frogs(first)[:, None], 5, -9) * np.ones(5))
    assert frogs(species_scene.batch(200, chorus=False)).sum() > 3 * frogs(first).sum()


@pytest.mark.parametrize(("seconds", "lead_s"), [(8, 0), (1, 0.52)], ids=["long", "shorter than a window"])
def test_a_timed_call_is_only_where_it_sounds(tmp_path, seconds, lead_s):
    (tmp_path / "a.wav").touch()
    (tmp_path / "calls.csv").write_text("path,label,start_s,end_s\na.wav,owl,0.4,0.9\n")
    heard = TrackedClip("", "", [], seconds, mel_power(scene(seconds, [])))
    clip = Clip(tmp_path / "a.wav", "Owl;Jay", "a")
    owl, jay, tit = labelled_targets(clip, heard, read_calls(tmp_path), ["Owl", "Jay", "Tit"]).T
    middles_s = (np.flatnonzero(owl) + 0.5) * STRIDE * MEL.hop / RATE_HZ - lead_s
    assert (middles_s.min(), middles_s.max()) == pytest.approx((0.4, 0.9), abs=0.1)
    assert jay.all()
    assert not tit.any()
