import json

import librosa
import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner

from edge.audio.samples import RATE_HZ
from edge.cli.main import main
from edge.datasets.read import read_dataset
from edge.evaluation.baselines import network
from edge.evaluation.baselines.experiment import Baseline, Experiment, split_examples
from edge.evaluation.baselines.features import PAPER_RATE_HZ, log_mel, mfcc
from edge.system.errors import InputError


def tone(frequency_hz, seconds=1.0):
    return (0.3 * np.sin(2 * np.pi * frequency_hz * np.arange(int(seconds * RATE_HZ)) / RATE_HZ)).astype("f4")


def loudest_hz(image):
    return librosa.mel_frequencies(130, fmax=PAPER_RATE_HZ / 2)[1 + image[:, 10, 0].argmax()]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tones")
    for label, frequency_hz in (("low", 300), ("high", 3000)):
        (folder / label).mkdir()
        for i in range(10):
            soundfile.write(folder / label / f"{i}.wav", tone(frequency_hz + i, 0.5), RATE_HZ)
    return folder


def test_features_have_the_papers_shape_and_librosas_values():
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * RATE_HZ).astype("f4")
    image = log_mel(noise, 0, (93, 46, 23))
    assert image.shape == (128, 216, 3)
    expected = librosa.feature.mfcc(y=soxr.resample(noise, RATE_HZ, PAPER_RATE_HZ), n_mfcc=128, n_fft=1024)
    assert np.allclose(mfcc(image)[..., 1], expected, atol=0.1)


@pytest.mark.parametrize("semitones", [-2, 2])
def test_a_shift_moves_the_pitch(semitones):
    shifted = log_mel(tone(2000), semitones, [93])
    assert loudest_hz(shifted) == pytest.approx(2000 * 2 ** (semitones / 12), rel=0.02)


def test_a_later_run_takes_its_spectrograms_from_the_cache(dataset, tmp_path, monkeypatch):
    recipe = Baseline("xgboost", "mel", (93,))
    first = Experiment(read_dataset(dataset), tmp_path).run(recipe)
    monkeypatch.setattr("edge.evaluation.baselines.features.melspectrogram", None)
    assert Experiment(read_dataset(dataset), tmp_path).run(recipe).scores == first.scores


def test_a_long_clip_is_cut_to_its_loudest_five_seconds():
    clip = np.concatenate([tone(500, 6) / 100, tone(2000, 5)])
    assert loudest_hz(log_mel(clip, 0, [93])) == pytest.approx(2000, rel=0.02)


def test_only_the_random_split_puts_shifted_twins_on_both_sides(dataset):
    def twins(split):
        train, test = split_examples(read_dataset(dataset), Baseline("xgboost", "mel", (93,), True, split))
        return len(train), len(test), bool({clip for clip, _ in train} & {clip for clip, _ in test})

    assert twins("source") == (48, 4, False)
    assert twins("random") == (48, 12, True)


def test_the_command_reports_each_combination(dataset, tmp_path):
    arguments = ["train", "baseline", str(dataset), "--features", "mel", "--features", "mfcc"]
    result = CliRunner().invoke(main, [*arguments, "--window", "46", "-o", str(tmp_path)])
    assert result.exit_code == 0, result.output
    for features in ("mel", "mfcc"):
        report = json.loads((tmp_path / f"xgboost-{features}-46ms-plain-source.json").read_text())
        assert (report["scores"]["correct"], report["scores"]["total"], report["leaked"]) == (4, 4, 0)
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_one_class_is_refused(dataset):
    clips = [clip for clip in read_dataset(dataset) if clip.label == "low"]
    with pytest.raises(InputError, match="two or more classes"):
        Experiment(clips).run(Baseline("xgboost", "mel", (93,)))


def test_the_cnn_stops_within_an_epoch_when_its_budget_is_spent():
    images = list(np.random.default_rng(0).normal(size=(64, 16, 12, 3)).astype("f2"))
    predicted, epochs = network.classify((images, [0, 1] * 32), (images[:2], [0, 1]), images[:2], 0, seed=0)
    assert epochs == 0.5
    assert set(predicted) <= {0, 1}
