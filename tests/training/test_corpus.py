from pathlib import Path

import pytest

from edge.datasets.clips import Clip
from edge.system.errors import InputError
from edge.training.corpus import Corpus, Dataset

BIRDS = [Clip(Path(f"{i}.wav"), f"bird {i % 2}", f"source {i % 8}") for i in range(24)]
STRANGERS = [Clip(Path(f"s{i}.wav"), f"stranger {i}", f"s{i}") for i in range(12)]
CORPUS = Corpus([Dataset(Path("birds"), "bird", BIRDS), Dataset(Path("strangers"), "other", STRANGERS)])


def test_validation_shares_no_source_and_holds_strangers_never_heard():
    fit, validation = CORPUS.split(0.25, seed=0, unstratified=["other"])
    assert not {clip.group for clip in fit.clips()} & {clip.group for clip in validation.clips()}
    assert len(fit.clips()) + len(validation.clips()) == 36
    assert fit.labels("bird") == validation.labels("bird")
    assert len(validation.clips("other")) == 3


def test_four_folds_of_a_quarter_hold_each_clip_once():
    held = [clip for fold in range(4) for clip in CORPUS.split(0.25, 0, fold)[1].clips("bird")]
    assert sorted(held, key=BIRDS.index) == BIRDS


def test_a_whole_dataset_can_be_held_out():
    fit, validation = CORPUS.split(0.25, 0, held_out=[Path("strangers")])
    assert (fit.clips("other"), validation.clips("other")) == ([], STRANGERS)
    with pytest.raises(InputError, match="not among the datasets"):
        CORPUS.split(0.25, 0, held_out=[Path("frogs")])
