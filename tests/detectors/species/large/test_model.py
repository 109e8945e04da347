import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.datasets.read import read_dataset
from edge.detectors.species.large.model import LargeModel, hiss
from edge.models.runner import load_interpreter
from edge.system.errors import InputError
from tests.detectors.species.large.stand_in import classifier

OWL = ["Strix aluco_Tawny Owl"]


@pytest.mark.parametrize(
    ("length", "rate_hz", "settings"),
    [(160_000, 32_000, {}), (144_000, 48_000, {}), (48_000, 16_000, {"sample_rate_hz": 16_000})],
)
def test_a_model_hears_audio_at_its_own_rate(tmp_path, length, rate_hz, settings):
    tuned = 20 / length * np.sin(2 * np.pi * 1000 * np.arange(length) / rate_hz)
    model = LargeModel(classifier(tmp_path, OWL, [-5], length, [tuned], **settings))
    tone = np.sin(2 * np.pi * 1000 * np.arange(model.window) / RATE_HZ).astype(np.float32)
    assert model.run(tone).logits.item() == pytest.approx(5, abs=0.6)


def test_probabilities_get_no_second_sigmoid(tmp_path):
    model = LargeModel(classifier(tmp_path, [*OWL, "b"], [3, -4], 160_000, sigmoid=True))
    assert model.run(np.zeros(model.window, np.float32)).logits[0] == pytest.approx([3, -4], abs=0.01)


def test_a_model_in_perchs_form_gets_a_softmax(tmp_path):
    lines = ["inat2024_fsd50k", *OWL, *["Bubo bubo"] * 14_794]
    model = LargeModel(classifier(tmp_path, lines, [4 + np.log(14_794), *[4] * 14_794], 160_000))
    assert model.run(hiss(model.window)).logits[0, :2] == pytest.approx([0, -10.3], abs=0.01)


def test_a_model_in_birdnet_3s_form_takes_three_seconds_at_32_khz(tmp_path):
    model = LargeModel(classifier(tmp_path, OWL * 11_560, [2] * 11_560, -1, sigmoid=True))
    assert (model.rate_hz, model.window, model.outputs) == (32_000, 3 * RATE_HZ, "probabilities")


@pytest.mark.parametrize(
    ("length", "settings", "message"),
    [
        (96_000, {}, "set species.second_opinion.sample_rate_hz"),
        (110_250, {}, "set species.second_opinion.sample_rate_hz"),
        (-1, {}, "set species.second_opinion.sample_rate_hz"),
        (144_000, {"sample_rate_hz": 8000}, "takes 18.0 s"),
        (144_000, {"window_s": 5}, "remove window_s"),
        (144_000, {"outputs": "probabilities"}, "outside 0 to 1"),
    ],
)
def test_what_the_file_cannot_tell_or_denies_is_an_error(tmp_path, length, settings, message):
    with pytest.raises(InputError, match=message):
        LargeModel(classifier(tmp_path, OWL, [6], length, **settings))


def test_birdnets_rows_average_to_its_published_output(birdnet):
    model, stock = LargeModel(birdnet), load_interpreter(birdnet.model)
    stock.set_tensor(0, np.zeros((1, 144_000), np.float32))
    stock.invoke()
    published = stock.get_tensor(stock.get_output_details()[0]["index"])[0]
    assert model.run(np.zeros(model.window, np.float32)).logits.mean(axis=0) == pytest.approx(
        published, abs=1e-3
    )


def test_each_of_a_pair_of_excerpts_gets_its_own_bird(birdnet, shared_data):
    model = LargeModel(birdnet)
    clips = [clip for clip in read_dataset(shared_data / "other-birds") if clip.split == "train"]
    first, second = clips[4].load()[144_000:180_000], clips[11].load()[124_800:160_800]
    named = [model.names[each.logits.mean(axis=0).argmax()][0] for each in model.run_pair(first, second)]
    assert named == [clips[4].label, clips[11].label]


@pytest.mark.parametrize(
    ("field", "content", "message"),
    [
        ("model", None, "there is no file"),
        ("model", b"not a model", "not a TFLite model"),
        ("model", b"\x08\0\0\0TFL3" + bytes(range(200)), "not a TFLite model"),
        ("labels", None, "No such file"),
        ("labels", b"Strix aluco_Tawny Owl\n", "has 1 labels but .* has 6522 classes"),
        ("labels", b"\xff\xfe\x00", "not UTF-8"),
    ],
)
def test_a_wrong_file_is_named(birdnet, tmp_path, field, content, message):
    path = tmp_path / "wrong"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        LargeModel(birdnet.model_copy(update={field: path}))


def test_birdnets_range_model_is_told_from_its_acoustic_one(birdnet):
    (range_model,) = birdnet.model.parent.glob("*MData*.tflite")
    with pytest.raises(InputError, match="not its range model"):
        LargeModel(birdnet.model_copy(update={"model": range_model}))
