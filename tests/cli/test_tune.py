"""`forest-edge tune` with the shipped models."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from edge.audio.samples import RATE_HZ
from edge.cli.main import main
from edge.config.file import load_config

YAML = "# Ridge\ndetect:\n  Gunshot:\n    threshold: 0.2  # a guess\n"
VERDICTS = "verdict,alert_label,confidence,node,time\nfalse,gunshot,0.304,ridge,2027-03-01T00:00:00Z\n"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "node.yaml").write_text(YAML)
    (tmp_path / "manifest.csv").write_text(VERDICTS)
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def test_a_false_verdict_ends_up_as_a_threshold_in_the_yaml(site):
    arguments = ("tune", "--verdicts", ".", "-c", "node.yaml", "--wish", "one false gunshot alert a week")
    assert "threshold: 0.31" in run(*arguments, "--dry-run").output
    assert (site / "node.yaml").read_text() == YAML
    assert run(*arguments).exit_code == 0
    assert (site / "node.yaml").read_text() == YAML.replace("0.2", "0.31")


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ("one false chainsow alert a week", 'did you mean "chainsaw"'),
        ("one false rain alert a week", "does not listen for rain"),
        ("one false species alert a week", "tuned by name"),
    ],
)
def test_a_wish_for_what_the_node_does_not_hear_is_refused(site, wish, message):
    result = run("tune", "--verdicts", ".", "--wish", wish)
    assert (result.exit_code, message in result.output) == (2, True)


def test_recordings_are_tuned_on_without_tensorflow(site):
    soundfile.write(site / "wind.wav", np.random.default_rng(0).normal(0, 0.01, 4 * RATE_HZ), RATE_HZ)
    code = (
        "import sys; sys.modules.update(tensorflow=None, keras=None); from edge.cli.main import main; main()"
    )
    result = subprocess.run([sys.executable, "-c", code, "tune", "wind.wav"], capture_output=True, text=True)
    assert "Too short to support this wish" in result.stdout, result.stderr


def test_a_node_tuned_on_a_real_chainsaw_still_hears_it(site, shared_data):
    scenes = sorted((shared_data / "scenes/chainsaw").glob("near-*"))[:4]
    result = run("tune", *scenes, "-c", "node.yaml", "--wish", "one false chainsaw alert a year")
    assert "Possibly real" in result.output
    alerts = run("analyze", *scenes, "-c", "node.yaml", "--format", "jsonl").stdout.splitlines()
    assert "chainsaw" in {json.loads(alert)["label"] for alert in alerts}
    assert load_config(site / "node.yaml").detect["Gunshot"].threshold == 0.2
