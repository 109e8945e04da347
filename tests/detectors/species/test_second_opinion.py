import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic_song import SPECIES, song
from edge.datasets.read import read_dataset
from edge.detectors.species.birdnet import BirdNet
from edge.detectors.species.listener import SpeciesListener
from edge.system.errors import InputError
from tests.detectors.species.hearing import alerts, comparable, great_tit, hear
from tests.dsp.tracks.signals import in_chunks, scene


@pytest.fixture(scope="module")
def guided(species_bundle, birdnet):
    return SpeciesListener(species_bundle, birdnet)


def changed(birdnet, **fields):
    return birdnet.model_copy(update=fields)


def test_labels_gain_the_models_birds_and_nothing_else_of_it(guided, listener):
    assert guided.labels[:48] == listener.labels
    assert guided.common_names["Strix aluco"] == "Tawny Owl"
    assert guided.thresholds["Strix aluco"] == 0.8
    assert guided.thresholds[SPECIES] == listener.thresholds[SPECIES]
    assert {"Podargus strigoides", "Spiloptila clamans"} <= set(guided.labels)  # Frogmouth; Cricket Longtail
    assert not {"Engine", "Human vocal", "Lithobates catesbeianus", "Canis lupus"} & set(guided.labels)


def test_a_shared_species_keeps_its_hmm_score(guided):
    index = guided.labels.index(SPECIES)
    (verdict,) = [each for each in hear(guided, great_tit()) if np.isfinite(each.logits[index])]
    assert verdict.logits.argmax() == index
    assert verdict.hmm_scores[index] > 0
    assert verdict.hmm_scores[guided.labels.index("Strix aluco")] == -np.inf


def test_it_names_species_that_have_no_hmms(guided, shared_data):
    clips = [clip for clip in read_dataset(shared_data / "other-birds") if clip.split == "train"][:8]
    assert sum(clip.label in alerts(guided, clip.load()) for clip in clips) >= 3


def test_the_model_hears_no_more_than_its_share_however_the_audio_is_cut(guided):
    samples = scene(65, [(0, 0.2 * np.resize(song(), 64 * RATE_HZ))], 0.003)
    before = guided.guest_windows
    whole = hear(guided, samples)
    assert guided.guest_windows - before == 3  # 9 s of 65
    assert comparable(in_chunks(guided, samples, range(7001, len(samples), 7001))) == comparable(whole)


def test_the_model_is_not_run_on_noise(guided):
    before = guided.guest_windows
    assert hear(guided, scene(25, [])) == []
    assert guided.guest_windows == before


def test_a_species_that_the_model_lacks_is_still_named(species_bundle, birdnet, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text(birdnet.labels.read_text("utf-8").replace(f"{SPECIES}_", "Parus alter_"), "utf-8")
    assert SPECIES in alerts(SpeciesListener(species_bundle, changed(birdnet, labels=labels)), great_tit())


def test_a_species_list_from_notepad_limits_the_new_labels(species_bundle, birdnet, tmp_path):
    listed = tmp_path / "here.txt"
    listed.write_bytes(b"\xef\xbb\xbfStrix aluco_Tawny Owl \r\n\r\nBubo bubo\r\n")
    listener = SpeciesListener(species_bundle, changed(birdnet, species_list=listed))
    assert listener.labels[48:] == ("Bubo bubo", "Strix aluco")


@pytest.mark.parametrize(
    ("field", "content", "message"),
    [
        ("model", None, "there is no file"),
        ("model", b"not a model", "not a TFLite model"),
        ("labels", None, "No such file"),
        ("labels", b"Strix aluco_Tawny Owl\n", "has 1 labels but .* has 6522 classes"),
        ("labels", b"\xff\xfe\x00", "not UTF-8"),
        ("species_list", b"Tawny Owl\n", "names no bird"),
    ],
)
def test_a_wrong_file_is_named(birdnet, tmp_path, field, content, message):
    path = tmp_path / "wrong"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        BirdNet(changed(birdnet, **{field: path}))


def test_birdnets_range_model_is_told_from_its_acoustic_one(birdnet):
    (range_model,) = birdnet.model.parent.glob("*MData*.tflite")
    with pytest.raises(InputError, match="not its range model"):
        BirdNet(changed(birdnet, model=range_model))
