import shutil
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic_song import SPECIES
from edge.cli.main import main
from edge.detectors.species.listener import SpeciesListener
from edge.models.bundle import CARD, load_bundle, shipped
from edge.training.species.rehearsal import SpeciesRehearsal
from tests.detectors.species.hearing import alerts, best_logits, great_tit
from tests.detectors.species.hmm.birds import MOTIFS
from tests.dsp.tracks.signals import chirp, scene, song

NEWCOMER = [(1500, 2600, 0.2), (7000, 6000, 0.08)]


def train(*arguments):
    return CliRunner().invoke(main, ["train", "species", "--jobs", "1", *map(str, arguments)])


def trained(out, *arguments):
    result = train("-o", out, *arguments)
    assert result.exit_code == 0, (result.output, result.exception)
    return load_bundle(out, "species")


def recordings(folder, motif):
    folder.mkdir(parents=True)
    for seed in range(3):
        soundfile.write(folder / f"{seed}.flac", song(motif, 5, seed), RATE_HZ)
    return folder.parent


@pytest.fixture
def no_tensorflow(monkeypatch):
    for module in ("tensorflow", "keras"):
        monkeypatch.setitem(sys.modules, module, None)


def test_without_tensorflow_a_folder_gives_hmms_that_alert(aviary, tmp_path, no_tensorflow, caplog):
    bundle = trained(tmp_path, aviary, "--region", "Alps", 44, 48, -5, 16, "--scheme", "best=2")
    listener = SpeciesListener(bundle)
    assert "cnn.tflite" not in bundle.manifest.sha256
    assert bundle.manifest.region.contains(46, 0)
    assert bundle.manifest.settings["hmm"]["scheme"]["best"] == 2
    assert "Dove has too little data" in caplog.text
    assert "| Dove |  | 4 | 4 | 20 | thin |" in (tmp_path / CARD).read_text()
    for label, motif in MOTIFS.items():
        assert alerts(listener, song(motif, seed=9)) == {label}
    assert alerts(listener, song(NEWCOMER)) == set()


def test_a_toy_run_exports_a_cnn_that_the_node_runs(aviary, tmp_path):
    pytest.importorskip("tensorflow")
    site = tmp_path / "site"
    shutil.copytree(aviary / "Dove", site)
    (site / "manifest.csv").write_text("path,label\n0.wav,dove;Stranger\n1.wav,Stranger\n2.wav,\n3.wav,\n")
    bundle = trained(tmp_path / "out", aviary, "--steps", 8, "--field", site)
    assert SpeciesRehearsal.from_bundle(bundle).classes[4:] == ["Stranger", "background", "transposed song"]
    # It met no stranger, so it must lean on the HMMs' fit too.
    assert {"cnn_window", "hmm_fit"} <= bundle.manifest.settings["fusion"].keys()
    assert SpeciesRehearsal.from_bundle(bundle).classes[:4] == list(bundle.manifest.labels)
    assert np.isfinite(best_logits(SpeciesListener(bundle), song(MOTIFS["Riser"], seed=9))["Riser"])


def test_audacity_labels_on_single_notes_train_a_bundle(tmp_path):
    notes = {"Up": chirp(3000, 5000, 0.1), "Down": chirp(5000, 3000, 0.1)}
    sung = [(1 + 0.5 * i, "Up" if i % 2 else "Down") for i in range(24)]
    soundfile.write(tmp_path / "wood.wav", scene(14, [(at, notes[label]) for at, label in sung]), RATE_HZ)
    (tmp_path / "wood.txt").write_text("".join(f"{at}\t{at + 0.1}\t{label}\n" for at, label in sung))
    listener = SpeciesListener(trained(tmp_path / "out", tmp_path / "wood.txt", "--hmm-only"))
    logits = best_logits(listener, song([(3000, 5000, 0.1)]))
    assert logits["Up"] > logits["Down"] + 2


def test_an_added_species_alerts_and_the_others_still_do(tmp_path, no_tensorflow):
    new = recordings(tmp_path / "new" / "Avis nova_Newcomer", NEWCOMER)
    bundle = trained(tmp_path / "out", new, "--add", "--region", "Borneo", -5, 8, 108, 120)
    listener = SpeciesListener(bundle)
    assert list(bundle.manifest.absent_at(46.7, 6.3)) == ["Avis nova"]
    assert list(bundle.manifest.absent_at(5.0, 117.8)) == list(listener.labels[:48])
    assert listener.labels == (*load_bundle(shipped("species"), "species").manifest.labels, "Avis nova")
    assert listener.common_names["Avis nova"] == "Newcomer"
    assert alerts(listener, song(NEWCOMER, seed=9, pitch=1.03)) == {"Avis nova"}
    assert alerts(listener, great_tit()) == {SPECIES}
    assert "xeno-canto" in (tmp_path / "out" / CARD).read_text()


def test_a_known_name_is_taught_anew_however_it_is_spelt(tmp_path):
    """One is a species of the bundle; the other, a sound that it had learnt to reject."""
    recordings(tmp_path / "new" / "turdus_merula", NEWCOMER)
    new = recordings(tmp_path / "new" / "Church bells", MOTIFS["Riser"])
    bundle = trained(tmp_path / "out", new, "--add")
    listener = SpeciesListener(bundle)
    assert bundle.manifest.region_of("Turdus merula").name == "Europe"
    assert bundle.manifest.region_of("church_bells") is None
    assert listener.labels[48:] == ("church_bells",)
    assert SpeciesRehearsal.from_bundle(bundle).classes.count("church_bells") == 1
    assert alerts(listener, song(NEWCOMER, seed=9)) == {"Turdus merula"}
    assert alerts(listener, song(MOTIFS["Riser"], seed=9)) == {"church_bells"}


def test_a_species_with_no_notes_is_named(aviary, tmp_path):
    shutil.copytree(aviary / "Dove", tmp_path / "birds" / "Dove")
    (tmp_path / "birds" / "Mute").mkdir()
    soundfile.write(tmp_path / "birds" / "Mute" / "a.wav", scene(3, []), RATE_HZ)
    result = train(tmp_path / "birds", "-o", tmp_path / "out")
    assert result.exit_code == 2
    assert "Mute" in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "is not empty"),
        (("--ignore", "Dvoe"), "no dataset has this label"),
        (("--region", "Alps", 48, 44, 5, 16), "encloses nothing"),
        (("--add", "--hmm-only"), "only to training afresh"),
        (("--scheme", "best"), "best=N"),
        (("--others", "nowhere"), "no dataset at"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(aviary, tmp_path, arguments, message):
    (tmp_path / "notes.txt").write_text("mine")
    result = train(aviary, "-o", tmp_path, *arguments)
    assert result.exit_code == 2
    assert message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
