from pathlib import Path

import numpy as np
import pytest
import soundfile

from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.system.errors import InputError
from edge.training.corpus import Corpus, Dataset
from edge.training.species.roles import AMBIENCE, FOCAL, OTHER, gather
from edge.training.species.train import split


def folder_of(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, np.zeros(100), RATE_HZ)
    return root


def test_test_clips_noise_and_ignored_labels_are_no_species(tmp_path):
    files = ["train/Owl/a.wav", "test/Owl/b.wav", "test/Jay/c.wav", "train/Noise/d.wav", "train/Tit/e.wav"]
    corpus = gather(folder_of(tmp_path, *files), ignore=["tit"])
    assert [clip.path.name for clip in corpus.clips(FOCAL)] == ["a.wav"]
    assert [clip.path.name for clip in corpus.clips(OTHER)] == ["d.wav"]


def test_two_spellings_are_one_species_and_it_is_no_negative(tmp_path):
    birds = folder_of(tmp_path / "birds", "Strix aluco/a.wav", "strix_aluco/b.wav")
    others = folder_of(tmp_path / "others", "Strix Aluco/c.wav", "frog/d.wav")
    corpus = gather(birds, [(OTHER, others)])
    assert corpus.labels(FOCAL) == ["Strix aluco"]
    assert [clip.label for clip in corpus.clips(OTHER)] == ["frog"]


def test_a_background_needs_no_labels(tmp_path):
    birds = folder_of(tmp_path / "birds", "Owl/a.wav")
    corpus = gather(birds, [(AMBIENCE, folder_of(tmp_path / "site", "1.wav", "night/2.wav"))])
    assert len(corpus.clips(AMBIENCE)) == 2


def test_clips_of_several_species_are_sent_to_the_field_option(tmp_path):
    with pytest.raises(InputError, match="--field"):
        gather(folder_of(tmp_path, "Owl;Jay/a.wav"))


def test_a_species_with_few_sources_gives_none_to_validation():
    birds = [Clip(Path(f"{i}.wav"), "common" if i < 12 else "rare", f"source {i}") for i in range(17)]
    assert split(Corpus([Dataset(Path(), FOCAL, birds)]), seed=0)[1].labels() == ["common"]


def test_in_a_large_corpus_only_the_best_recorded_species_give_to_validation():
    birds = [Clip(Path(f"{i}.wav"), "common" if i < 200 else "fair", f"source {i}") for i in range(212)]
    assert split(Corpus([Dataset(Path(), FOCAL, birds)]), seed=0)[1].labels() == ["common"]
