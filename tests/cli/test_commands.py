import subprocess
import sys
import zipfile
from pathlib import Path

import soundfile

from edge.audio.samples import RATE_HZ
from tests.process import cli, json_lines, write_config
from tests.samples import noise

ROOT = Path(__file__).parents[2]
HEAVY = {"tensorflow", "keras", "sklearn", "matplotlib", "scipy.signal", "librosa", "starlette", "rich"}


def modules_after(*arguments):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import edge.__main__"
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    return set(result.stdout.split())


def test_help_loads_nothing_heavy_and_the_node_no_training_library():
    assert not modules_after("--help") & {"numpy", "pydantic", *HEAVY}
    assert not modules_after("demo") & HEAVY


def test_the_demo_shows_three_kinds_of_alert_and_calls_its_scene_synthesised():
    result = cli("demo", "--format", "jsonl")
    starts = [alert["kind"] for alert in json_lines(result.stdout) if alert["phase"] == "start"]
    assert (result.returncode, starts) == (0, ["species", "gunshot", "chainsaw"])
    assert "synthesised" in result.stderr
    assert "XNNPACK" not in result.stderr


def test_the_demo_names_a_file_it_cannot_read():
    result = cli("demo", ROOT / "README.md")
    assert result.returncode == 2
    assert "README.md: its format is not recognised" in result.stderr


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    files = [
        path for path in (ROOT / "edge").rglob("*") if path.is_file() and "__pycache__" not in path.parts
    ]
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {str(path.relative_to(ROOT)) for path in files} <= set(wheel.namelist())


def test_init_writes_a_private_file_and_never_replaces_one(tmp_path):
    assert cli("init", cwd=tmp_path).returncode == 0
    path = tmp_path / "forest-edge.yaml"
    assert path.stat().st_mode & 0o077 == 0
    path.write_text("mine")
    assert "already exists" in cli("init", cwd=tmp_path).stderr
    assert path.read_text() == "mine"


def test_a_bad_setting_stops_the_node_with_its_line(tmp_path):
    (tmp_path / "node.yaml").write_text("node:\n  di: x\n")
    result = cli("run", "-c", "node.yaml", cwd=tmp_path)
    assert result.returncode == 2
    assert 'node.yaml line 2: unknown key "di"' in result.stderr


def test_doctor_passes_a_good_node_and_marks_its_alert_as_a_test(pulse, broker, inbox, tmp_path):
    soundfile.write(tmp_path / "air.wav", noise(120), RATE_HZ)
    pulse.plug_in()
    with pulse.play(tmp_path / "air.wav") as player:
        config = write_config(tmp_path, audio={"device": "pulse"}, mqtt=broker.mqtt)
        result = cli("doctor", "-c", config, env=pulse.env)
        player.kill()
    assert result.returncode == 0, result.stdout
    assert inbox.wait("alert", test=True)["kind"] == "sound"


def test_doctor_names_a_missing_microphone_and_a_denied_topic(pulse, idle_broker, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite forest/valley/#\n")
    broker = idle_broker.start(f"allow_anonymous true\nacl_file {tmp_path}/acl")
    config = write_config(tmp_path, audio={"device": "no such thing"}, mqtt=broker.mqtt)
    result = cli("doctor", "-c", config, env=pulse.env)
    failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert (result.returncode, failed) == (1, ["microphone", "broker"])


def test_bench_lists_the_stages_that_the_settings_use(tmp_path):
    result = cli("bench", "-c", write_config(tmp_path, detect={"species": {"enabled": False}}))
    stages = [line.rsplit(maxsplit=1)[0].strip() for line in result.stdout.splitlines()[1:-1]]
    assert stages == ["mix down and resample", "forest sounds", "waking on cold caches", "total"]
    assert "headroom" in result.stdout
