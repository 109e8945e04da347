import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from edge.analysis.plan import load_plan
from edge.audio.samples import RATE_HZ
from edge.cli.main import main
from edge.config.file import load_config
from edge.system.errors import InputError
from tests.detectors.species.hearing import alerts, great_tit

GIBBON = "Hylobates funereus"
# As on a node, where only the core is installed.
WITHOUT_EXTRAS = (
    "import sys; sys.modules.update(dict.fromkeys(['scipy', 'sklearn', 'tensorflow', 'keras', 'joblib']));"
    "from edge.cli.main import main; main()"
)


def recording(seed, whoops=True, seconds=3):
    rng, time = np.random.default_rng(seed), np.arange(seconds * RATE_HZ) / RATE_HZ
    within = (time + rng.uniform()) % 0.8
    whoop = np.sin(2 * np.pi * rng.uniform(560, 640) * within * (1 + within)) * (within < 0.4)
    return (0.1 * whoops * whoop + rng.normal(0, rng.uniform(0.002, 0.02), len(time))).astype(np.float32)


@pytest.fixture(scope="module")
def site(tmp_path_factory, birdnet):
    folder = tmp_path_factory.mktemp("site")
    (folder / "clips").mkdir()
    for seed in range(5):
        soundfile.write(folder / f"clips/{seed}.wav", recording(seed), RATE_HZ)
    soundfile.write(folder / "night.flac", recording(9, False, 60), RATE_HZ)
    (folder / "forest-edge.yaml").write_text(
        "node: {latitude: 5, longitude: 117}\nspecies:\n  second_opinion:\n"
        f"    model: {birdnet.model}\n    labels: {birdnet.labels}\n"
        "    taught:\n    - taught/hylobates-funereus.json  # to be replaced\n    max_share: 0.2\n"
    )
    words = ["teach", f"{GIBBON}_North Borneo Gibbon", "clips", "-b", "night.flac"]
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, *words], cwd=folder, capture_output=True, text=True
    )
    assert "5 clips are named" in result.stdout, result.stderr
    return folder


def test_a_taught_species_is_named_in_new_recordings_and_other_sounds_are_not(site):
    config = load_config(site / "forest-edge.yaml")
    plan = load_plan(config)
    assert len(config.species.second_opinion.taught) == 1 and GIBBON in plan.species_rules
    assert plan.models.species.common_names[GIBBON] == "North Borneo Gibbon"
    assert GIBBON in alerts(plan.models.species, recording(20, seconds=8))
    assert GIBBON not in alerts(plan.models.species, recording(21, False)) | alerts(
        plan.models.species, great_tit()
    )


@pytest.mark.parametrize(("key", "message"), [("fingerprint", "another model"), ("window", "damaged")])
def test_a_file_that_does_not_fit_the_model_is_refused(site, tmp_path, key, message):
    stored = json.loads((site / "taught/hylobates-funereus.json").read_text())
    (tmp_path / "taught").mkdir()
    (tmp_path / "taught/hylobates-funereus.json").write_text(json.dumps(stored | {key: stored["weights"]}))
    (tmp_path / "node.yaml").write_text((site / "forest-edge.yaml").read_text())
    with pytest.raises(InputError, match=message):
        load_plan(load_config(tmp_path / "node.yaml"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["frog", "clips/0.wav", "-b", "night.flac"], "give 5 to"),
        (["frog", "clips", "-b", "clips"], "the background lasts 0 s"),
        (["Human vocal", "clips", "-b", "night.flac"], "cannot be a species"),
        (["clips/0.wav", "clips", "-b", "night.flac"], "give its name first"),
    ],
)
def test_too_little_to_learn_from_is_an_error(site, monkeypatch, words, message):
    monkeypatch.chdir(site)
    result = CliRunner().invoke(main, ["teach", *words])
    assert result.exit_code == 2 and message in result.output
