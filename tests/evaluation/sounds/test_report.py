import json

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic import chainsaw
from edge.cli.main import main
from edge.training.augment import coloured_noise, mix


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("other", "look_alikes"), [({"yeti"}, "look-alikes 0/1 (0%), "), (set(), "")])
def test_a_folder_for_each_class_gives_figures_and_pictures(tmp_path, other, look_alikes):
    rng = np.random.default_rng(0)
    forest = coloured_noise(6 * RATE_HZ, rng) / 100
    clips = {"Chainsaw": mix(chainsaw(5, rng), forest, 20), "background": forest} | dict.fromkeys(
        other, forest
    )
    for label, samples in clips.items():
        (tmp_path / "data" / label).mkdir(parents=True)
        soundfile.write(tmp_path / "data" / label / "a.wav", samples, RATE_HZ)
    arguments = ["evaluate", "sounds", str(tmp_path / "data"), "-o", str(tmp_path / "out")]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert f"clips 1/1 (100%), {look_alikes}0 false alerts" in result.output
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert (report["classification"]["correct"], report["classification"]["total"]) == (1, 1)
    for picture in ("confusion.png", "recall.png"):
        assert (tmp_path / "out" / picture).read_bytes().startswith(b"\x89PNG")


def test_no_dataset_is_an_error_that_says_what_to_give():
    result = CliRunner().invoke(main, ["evaluate", "sounds"])
    assert result.exit_code == 2 and "give a dataset" in result.output
