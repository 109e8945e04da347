"""Toy runs of `train sounds`."""

import numpy as np
import soundfile
from click.testing import CliRunner

from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from edge.audio.synthetic import chainsaw
from edge.cli.main import main
from edge.detectors.sounds.listener import SoundListener
from edge.models.bundle import load_bundle, shipped
from edge.training.augment import coloured_noise, mix
from tests.models.test_runner import runs_wholly_on_xnnpack


def train(*arguments):
    return CliRunner().invoke(main, ["train", "sounds", *map(str, arguments)], catch_exceptions=False)


def scores(bundle, samples):
    listener = SoundListener(bundle)
    logits = np.max([each.logits for each in listener.push(samples) + listener.flush()], axis=0)
    return dict(zip(listener.labels, logits, strict=True))


def test_a_folder_for_each_class_becomes_a_bundle_that_listens(class_folders, tmp_path):
    data = class_folders({"WoodChop": 300, "Whistling": 2000, "doorbell": 900})
    assert train(data, "--forest-labels", "--steps", 2, "--folds", 2, "-o", tmp_path / "model").exit_code == 0
    bundle = load_bundle(tmp_path / "model", "sounds")
    assert bundle.manifest.labels == ("whistling", "wood_chop")
    assert "trunk-2.tflite" in bundle.manifest.sha256
    assert np.isfinite(list(scores(bundle, load(data / "doorbell" / "0.wav")).values())).all()
    assert runs_wholly_on_xnnpack(bundle.read("trunk.tflite"))
    assert "lacks: `axe`, `chainsaw`" in (tmp_path / "model" / "CARD.md").read_text()


def test_fine_tuning_adds_a_class_and_still_hears_saws(class_folders, tmp_path):
    data = class_folders({"doorbell": 900, "background": 5000})
    assert train(data, "--fine-tune", "--steps", 20, "-o", tmp_path / "model").exit_code == 0
    before, after = load_bundle(shipped("sounds"), "sounds"), load_bundle(tmp_path / "model", "sounds")
    assert after.manifest.labels == (*before.manifest.labels, "doorbell")
    assert set(before.manifest.credits) < set(after.manifest.credits)
    rng = np.random.default_rng(0)
    saw = mix(chainsaw(5, rng), coloured_noise(6 * RATE_HZ, rng) / 100, 15)
    assert scores(after, saw)["chainsaw"] > scores(before, saw)["chainsaw"] - 1.5
    assert scores(after, load(data / "doorbell" / "0.wav"))["doorbell"] > scores(after, saw)["doorbell"] + 1


def test_fine_tuning_that_would_lose_the_known_saws_writes_no_bundle(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "data/background").mkdir(parents=True)
    for take in range(12):
        saw = mix(chainsaw(5, rng), coloured_noise(5 * RATE_HZ, rng) / 100, 15)
        soundfile.write(tmp_path / f"data/background/{take}.wav", saw, RATE_HZ)
    result = train(tmp_path / "data", "--fine-tune", "--steps", 40, "-o", tmp_path / "model")
    assert result.exit_code == 2 and "No bundle was written" in result.output
    assert not any((tmp_path / "model").iterdir())


def test_a_folder_with_something_in_it_is_not_overwritten(class_folders):
    data = class_folders({"axe": 300})
    result = train(data, "-o", data)
    assert result.exit_code == 2 and "--force" in result.output


def test_false_alarms_alone_point_to_fine_tuning(class_folders, tmp_path):
    result = train(class_folders({"background": 300}), "-o", tmp_path / "model")
    assert result.exit_code == 2 and "--fine-tune" in result.output
