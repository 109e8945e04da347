from pathlib import Path

import numpy as np
import soundfile

from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.training.species.corpus import Corpus, gather


def folder_of(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, np.zeros(100), RATE_HZ)
    return root


def test_test_clips_noise_and_ignored_labels_are_no_species(tmp_path):
    files = ["train/Owl/a.wav", "test/Owl/b.wav", "test/Jay/c.wav", "train/Noise/d.wav", "train/Tit/e.wav"]
    corpus = gather(folder_of(tmp_path, *files), (), (), ["tit"])
    assert [clip.path.name for clip in corpus.birds] == ["a.wav"]
    assert [clip.path.name for clip in corpus.negatives] == ["d.wav"]


def test_two_spellings_are_one_species_and_it_is_no_negative(tmp_path):
    birds = folder_of(tmp_path / "birds", "Strix aluco/a.wav", "strix_aluco/b.wav")
    others = folder_of(tmp_path / "others", "Strix Aluco/c.wav", "frog/d.wav")
    corpus = gather(birds, [others], (), ())
    assert corpus.species == ("Strix aluco",)
    assert [clip.label for clip in corpus.negatives] == ["frog"]


def test_a_background_needs_no_labels(tmp_path):
    birds = folder_of(tmp_path / "birds", "Owl/a.wav")
    corpus = gather(birds, (), [folder_of(tmp_path / "site", "1.wav", "night/2.wav")], ())
    assert len(corpus.backgrounds) == 2


def test_validation_shares_no_source_and_holds_strangers_never_heard():
    birds = [Clip(Path(f"{i}.wav"), f"bird {i % 2}", f"source {i % 8}") for i in range(24)]
    strangers = [Clip(Path(f"s{i}.wav"), f"stranger {i}", f"s{i}") for i in range(12)]
    fit, validation = Corpus(birds, [strangers]).split(0.25, seed=0)
    assert not {clip.group for clip in fit.clips} & {clip.group for clip in validation.clips}
    assert len(fit.clips) + len(validation.clips) == 36
    assert fit.species == validation.species
    assert len(validation.negatives) == 3
