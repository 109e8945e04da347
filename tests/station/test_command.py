import json
import signal
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.station.database import sole_use
from edge.station.simulated import SimulatedNode
from tests.broker import wait_for
from tests.station.harness import Radio


@pytest.fixture
def station(tmp_path):
    """Runs the command on the `room` fixture's folder, with more lines in its station section."""

    def run(*options, yaml=""):
        (tmp_path / "station.yaml").write_text(f"station:\n  state_dir: station\n  {yaml}\n")
        return CliRunner().invoke(main, ["station", "-c", f"{tmp_path}/station.yaml", *map(str, options)])

    return run


@pytest.mark.parametrize(
    ("yaml", "words"),
    [
        ("listen: 0.0.0.0:8080", "needs a password"),
        ("listen: http://127.0.0.1:8080", "line 3: station.listen"),
        ("listen: 127.0.0.1:99999", "such as 127.0.0.1:8080"),
        ("pasword: s3cret", 'did you mean "password"'),
        ("forward: {webhook: s3cret.example/hook}", "starts with https://"),
        ("forward: {earthranger: {url: 'https://er.example', token: s3cret}}", "event_source is missing"),
        (
            f"forward: {{earthranger: {{url: http://er.example, token: s3cret, event_source: {'a' * 32}}}}}",
            "use https://",
        ),
        ("listen: 0\n  cert_file: station.yaml", "not a PEM certificate"),
    ],
)
def test_bad_settings_stop_it_with_the_cause_and_no_secret(station, yaml, words):
    result = station(yaml=yaml)
    assert result.exit_code == 2
    assert words in result.output and "s3cret" not in result.output


def test_the_demo_and_the_listen_option_need_the_password_too(station):
    assert "needs a password" in station("--demo", "--listen", "0.0.0.0:8080").output


def test_a_port_in_use_is_named(station):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen on" in station("--listen", f"127.0.0.1:{taken.getsockname()[1]}").output


def test_a_second_station_on_one_folder_is_refused(station, room):
    with sole_use(room.database.path.parent):
        assert "another station is using" in station("--listen", "0").output


def test_export_says_what_it_lacks_and_then_writes_the_verdicts(station, make_room, tmp_path):
    assert "no station has run" in station("--export", tmp_path / "out").output
    room = make_room()
    (event,) = room.take(SimulatedNode("a").alert("gunshot", room.now))
    assert "no verdicts yet" in station("--export", tmp_path / "out").output
    room.post("verdict", id=event.id, verdict="false")
    assert "Verdicts: 1. Clips: 0." in station("--export", tmp_path / "out").output
    assert ",false,gunshot," in (tmp_path / "out/manifest.csv").read_text()


def test_send_queues_only_the_detect_section_of_a_tuned_file(station, room, tmp_path):
    tuned = tmp_path / "node.yaml"
    tuned.write_text("node: {id: a}\ndetect:\n  chainsaw: {threshold: 0.93, listen: 06:00-18:00}\n")
    room.take(*(SimulatedNode(name).status(room.now) for name in ("ridge-01", "marsh")))
    assert 'did you mean "ridge-01"' in station("--send", tuned, "--node", "ridge-1").output
    assert "Queued for marsh, ridge-01" in station("--send", tuned).output
    sent = [json.loads(body)["detect"] for body in room.asked()]
    assert sent == [{"chainsaw": {"threshold": 0.93, "listen": ["06:00-18:00"]}}] * 2


def test_the_demo_is_labelled_forwards_nothing_keeps_nothing_and_stops_cleanly(
    make_station, make_endpoint, tmp_path
):
    hook = make_endpoint()
    demo = make_station(None, forward={"webhook": hook.url}).start("--demo")
    overview = demo.get("overview")
    assert overview["simulated"] and overview["problem"] is None
    assert {"listening", "deaf", "low_battery", "overdue", "planned"} == set(demo.conditions().values())
    assert {len(event["incidents"]) for event in overview["unchecked"]} >= {1, 5}
    assert len(demo.get("species")["species"]) == 7
    assert "simulated" in demo.http.get("/api/incidents.csv").headers["content-disposition"]
    demo.process.terminate()
    assert (demo.process.wait(), demo.log.read_text()) == (0, "")
    assert hook.posts == [] and not (tmp_path / "station").exists()


def test_sighup_takes_a_new_password_target_and_plan_and_bad_settings_change_nothing(
    broker, make_station, make_endpoint, tmp_path
):
    (tmp_path / "password").write_text("the old one")
    station, hook = (
        make_station(broker, password_file="password", nodes_file="nodes.csv").start(),
        make_endpoint(),
    )
    station.http.auth = "", "the old one"
    assert "nodes.csv" in station.get("overview")["faults"][0]

    (tmp_path / "password").write_text("short")
    station.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "8 characters" in station.get("overview")["faults"][-1], what="the refusal")

    (tmp_path / "password").write_text("the new one")
    (tmp_path / "nodes.csv").write_text("id,latitude,longitude\nridge,52,23\n")
    settings = json.loads(station.config.read_text())
    settings["station"]["forward"] = {"webhook": hook.url}
    station.config.write_text(json.dumps(settings))
    station.process.send_signal(signal.SIGHUP)
    with Radio(broker) as radio:
        wait_for(lambda: "read again" in station.log.read_text(), what="the reload")
        wait_for(lambda: station.log.read_text().count("receiving from") == 2, what="the new link")
        assert station.http.get("/api/overview").status_code == 401
        station.http.auth = "", "the new one"
        assert (station.conditions(), station.get("overview")["faults"]) == ({"ridge": "planned"}, [])
        radio.send(SimulatedNode("a").alert("gunshot", 0))
    assert wait_for(lambda: hook.taken)[0]["title"] == "Gunshot at a"
    station.process.terminate()
    assert station.process.wait() == 0


def test_the_station_loads_neither_numba_nor_litert():
    code = "import sys, edge.cli.station, edge.station.service; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"numba", "ai_edge_litert", "scipy", "sounddevice"}.isdisjoint(loaded.split())
