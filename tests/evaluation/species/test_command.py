import csv
import json
import shutil

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic_song import SPECIES
from edge.audio.synthetic_song import song as known_song
from edge.cli.main import main
from edge.datasets.clips import Clip
from edge.evaluation.species.scores import load_mix, random_mixes
from edge.models.bundle import MANIFEST, shipped
from tests.dsp.tracks.signals import chirp, scene, song


def write(folder, label, samples, name="a"):
    (folder / label).mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / label / f"{name}.wav", samples, RATE_HZ)
    return Clip(folder / label / f"{name}.wav", label, name)


def evaluate(*arguments):
    return CliRunner().invoke(main, ["evaluate", "species", *map(str, arguments)])


def bundle_that_alerts_only_on(label, folder):
    shutil.copytree(shipped("species"), folder)
    manifest = json.loads((folder / MANIFEST).read_bytes())
    manifest["thresholds"] = dict.fromkeys(manifest["labels"], 1) | {label: 1e-3}
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return folder


def test_the_report_has_every_figure_table_and_picture(tmp_path):
    birds, out = tmp_path / "birds", tmp_path / "out"
    bird = 0.2 * known_song()
    write(birds, SPECIES, scene(len(bird) / RATE_HZ + 1, [(0.5, bird)], noise=0.002))
    write(birds, "Columba palumbus", song([(450, 470, 0.3)]))
    write(birds, "Corvus corax", scene(2, []))
    write(birds, "Avis ignota", scene(2, []))
    write(tmp_path / "quiet", "hiss", scene(3.6, []))
    model = bundle_that_alerts_only_on(SPECIES, tmp_path / "model")
    result = evaluate(birds, "--model", model, "--background", tmp_path / "quiet", "--mixes", 2, "-o", out)
    assert result.exit_code == 0, result.output

    single, two, three, unknown, quiet = json.loads((out / "report.json").read_text())["sections"].values()
    assert single["system: equal error rate"]["targets"] == 3
    assert single["default alerts: recall"] == {"hits": 1, "total": 3}
    assert (two["system: top-2"]["total"], three["system: top-3"]["total"]) == (4, 6)
    assert unknown["recordings with a wrong alert"] == {"hits": 0, "total": 1}
    assert quiet["hiss"] == {"incidents": 0, "hours": pytest.approx(0.001), "commonest": {}}
    with (out / "species.csv").open(encoding="utf-8-sig") as file:
        rows = {row["species"]: row for row in csv.DictReader(file)}
    assert (rows[SPECIES]["alerted"], rows["Corvus corax"]["top_1"]) == ("1", "0")
    assert len(list((out / "elements").glob("*.png"))) == 3
    assert (out / "det.png").read_bytes().startswith(b"\x89PNG")


def test_field_clips_count_every_species_that_they_list(tmp_path):
    bird = scene(6, [(0.5, 0.2 * known_song()[: 5 * RATE_HZ])], noise=0.002)
    labels = [f"{SPECIES}; Corvus corax", "Avis ignota;Avis nova", "background", ""]
    for name, samples in enumerate([bird, bird, scene(2, []), bird]):
        write(tmp_path, "site", samples, str(name))
    rows = "".join(f"site/{name}.wav,{label}\n" for name, label in enumerate(labels))
    (tmp_path / "manifest.csv").write_text(f"path,label\n{rows}")
    model = bundle_that_alerts_only_on(SPECIES, tmp_path / "model")
    result = evaluate(tmp_path / "manifest.csv", "--model", model, "--ablation", "-o", tmp_path / "out")
    assert result.exit_code == 0, result.output
    sections = json.loads((tmp_path / "out" / "report.json").read_text())["sections"]
    figures = sections["3 field clips of manifest.csv"]
    assert (
        figures["default alerts: recall"] == figures["default alerts: precision"] == {"hits": 1, "total": 2}
    )
    assert 0.25 < figures["CNN alone: average precision"] < 0.5


def test_the_papers_protocol_separates_species_that_differ(tmp_path):
    for n in range(8):
        low, high = 1500 * 1.45 ** (n // 2), 2000 * 1.45 ** (n // 2)
        write(tmp_path / "birds", f"Bird {n}", song([(low, high, 0.1) if n % 2 else (high, low, 0.1)], 8, n))
    for n in range(4):
        write(tmp_path / "other", "siren", song([(300, 900, 0.4)], 3, n), str(n))
    result = evaluate(
        tmp_path / "birds", "--protocol", "paper", "--background", tmp_path / "other", "-o", tmp_path
    )
    assert "3 background, 1 z-norm and 4 target species" in result.output
    for rates in json.loads((tmp_path / "report.json").read_text())["sections"].values():
        assert rates["birds: all, γ=6"]["eer"] < 0.1
        assert rates["non-birds: all, γ=6"]["impostors"] > 0


def test_a_mix_holds_different_species_equally_loud(tmp_path):
    clips = [
        write(tmp_path, "loud", chirp(1000, 1000, 2, 0.5)),
        write(tmp_path, "loud", chirp(1000, 1000, 2, 0.5), "b"),
        write(tmp_path, "soft", chirp(3000, 3000, 1, 0.005)),
    ]
    assert all({clip.label for clip in mix} == {"loud", "soft"} for mix in random_mixes(clips, 2, 10))
    spectrum = np.abs(np.fft.rfft(load_mix(clips[1:])[-RATE_HZ:]))
    assert spectrum[1000] == pytest.approx(spectrum[3000], rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--every-window"], "needs --second-opinion"),
        (["--protocol", "paper"], "needs 8 species"),
        (["--protocol", "paper", "--mixes", 3], "trains its own"),
        (["--skip", "frog"], "no clip has the label 'frog'"),
        (["--skip", "Parus major"], "leaves no clip"),
        (["--mixes", 3], "test clips of 2 species"),
    ],
)
def test_a_request_that_cannot_be_met_is_explained(tmp_path, arguments, advice):
    write(tmp_path / "birds", "Parus major", scene(1, []))
    result = evaluate(tmp_path / "birds", *arguments, "-o", tmp_path / "out")
    assert result.exit_code != 0
    assert advice in result.output
