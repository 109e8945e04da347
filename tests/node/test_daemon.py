import contextlib
import io
import json
import shutil
import socket
import sys

import pytest
import soundfile

from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from edge.models.bundle import shipped
from tests.broker import Inbox, wait_for
from tests.process import NodeProcess, cli, json_lines, write_config
from tests.samples import noise


@pytest.fixture(scope="module")
def long_quiet(tmp_path_factory):
    """Keeps a paced node running for as long as a test needs."""
    path = tmp_path_factory.mktemp("quiet") / "quiet.wav"
    soundfile.write(path, noise(200, rate_hz=8000), 8000)
    return path


def ask(inbox, id_, **request):
    inbox.client.publish("forest/ridge/request", json.dumps({"id": id_, **request}), qos=1)
    return inbox.wait("reply", request=id_)


def patched(code):
    return [sys.executable, "-c", f"{code}\nfrom edge.cli.main import main; main()"]


def test_without_a_broker_alerts_stay_in_the_local_log(start_node, scene):
    node = start_node("--input", scene, "--fast")
    assert node.process.wait(120) == 0
    assert {alert["kind"] for alert in node.printed} == {"species", "gunshot", "chainsaw"}
    assert json_lines(cli("alerts", "-c", node.config, "--format", "jsonl").stdout) == node.printed
    assert "gunshot" in cli("alerts", "-c", node.config, "--kind", "gunshot", "-n", 1).stdout
    assert len(list(node.config.parent.rglob("*.flac"))) == sum("clip" in alert for alert in node.printed) > 0


def test_alerts_printed_before_a_kill_reach_the_broker_after_it(idle_broker, start_node, scene, tmp_path):
    first = start_node("--input", scene, "--fast", mqtt=idle_broker.mqtt)
    wait_for(lambda: sum(alert["phase"] == "end" for alert in first.printed) == 3)
    first.process.kill()
    first.process.wait()
    printed = first.printed
    soundfile.write(tmp_path / "short.wav", noise(1), RATE_HZ)
    with contextlib.closing(Inbox(idle_broker.start().port)) as inbox:
        assert start_node("--input", tmp_path / "short.wav", mqtt=idle_broker.mqtt).process.wait(120) == 0
        inbox.wait("status", state="stopped", backlog=0)
        assert sorted(inbox.json("alert"), key=lambda alert: alert["seq"]) == printed


def test_audiomoth_times_date_the_alerts_and_a_bad_file_stops_nothing(start_node, scene, tmp_path):
    with soundfile.SoundFile(tmp_path / "moth.wav", "w", RATE_HZ, 1) as file:
        file.comment = "Recorded at 06:00:00 04/03/2027 (UTC-3:30) by AudioMoth 0123456789ABCDEF"
        file.write(load(scene))
    (tmp_path / "empty.wav").touch()
    node = start_node("--input", tmp_path / "empty.wav", tmp_path / "moth.wav", "--fast")
    assert node.process.wait(120) == 0
    shot = next(alert for alert in node.printed if alert["kind"] == "gunshot")
    assert "2027-03-04T09:30:17.5" < shot["time"] < "2027-03-04T09:30:18.5"
    assert "empty.wav" in node.log


def test_queued_alerts_are_corrected_when_the_clock_is_set(idle_broker, scene, tmp_path):
    flag = tmp_path / "synced"
    clock = f"""
import os, time, edge.system.clock as clock
real, clock.kernel_is_synced = time.time, lambda: os.path.exists({str(flag)!r})
time.time = lambda: real() - 1e9 * (not clock.kernel_is_synced())"""
    config = write_config(tmp_path, mqtt=idle_broker.mqtt)
    node = NodeProcess(config, "--input", scene, "--fast", command=patched(clock))
    try:
        wait_for(lambda: sum(alert["phase"] == "end" for alert in node.printed) == 3)
        assert {(alert["clock"], alert["time"][0]) for alert in node.printed} == {("unsynced", "1")}
        flag.touch()
        queued = ["alerts", "-c", config, "--format", "jsonl"]
        wait_for(lambda: "unsynced" not in cli(*queued).stdout)
    finally:
        node.stop()
    after = json_lines(cli(*queued).stdout)
    assert [alert["id"] for alert in after] == [alert["id"] for alert in node.printed]
    assert {alert["time"][0] for alert in after} == {"2"}


def test_systemd_hears_ready_the_watchdog_and_stopping(start_node, long_quiet):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(120)
        env = {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode(), "WATCHDOG_USEC": "1000000"}
        node, heard = start_node("--input", long_quiet, env=env), []
        while heard.count(b"WATCHDOG=1") < 3:
            heard.append(systemd.recv(999))
        assert heard[0] == b"READY=1"
        assert "another node is using" in cli("run", "-c", node.config).stderr
        node.process.terminate()
        while systemd.recv(999) != b"STOPPING=1":
            pass
    assert node.process.wait(60) == 0


def test_a_thread_s_death_ends_the_process(broker, long_quiet, tmp_path):
    fault = "from edge.mqtt.dispatch import Dispatch; Dispatch.next_publications = None"
    node = NodeProcess(
        write_config(tmp_path, mqtt=broker.mqtt), "--input", long_quiet, command=patched(fault)
    )
    assert node.process.wait(120) == 70
    assert "a thread died" in node.log


def test_a_bad_reload_keeps_the_last_good_settings_and_says_why(
    broker, inbox, start_node, long_quiet, tmp_path
):
    node = start_node("--input", long_quiet, mqtt=broker.mqtt)
    first = inbox.wait("status", state="listening")
    damaged = shutil.copytree(shipped("sounds"), tmp_path / "damaged")
    next(damaged.glob("*.tflite")).write_bytes(b"")
    for sections, why in (
        ({"detect": {"gunshot": {"treshold": 0.5}}}, "treshold"),
        ({"sounds": {"bundle": "damaged"}}, "checksum"),
    ):
        write_config(tmp_path, mqtt=broker.mqtt, **sections)
        node.reload()
        status = inbox.wait("status", lambda status, why=why: why in str(status["problems"]))
        assert (status["state"], status["versions"]) == ("listening", first["versions"])
    node.config.write_text("")
    node.reload()
    inbox.wait("status", lambda status: "is empty" in str(status["problems"]))
    write_config(tmp_path, mqtt=broker.mqtt, detect={"gunshot": {"threshold": 0.123}})
    node.reload()
    status = inbox.wait("status", lambda status: status["thresholds"]["gunshot"] == 0.123)
    assert (status["problems"], status["lost_s"]) == ([], 0)


def test_a_service_with_an_emptied_file_and_a_damaged_bird_bundle_still_sends_threats_and_says_so(
    broker, inbox, start_node, shot, tmp_path
):
    species = shutil.copytree(shipped("species"), tmp_path / "species")
    service = {"STATE_DIRECTORY": str(tmp_path / "state")}
    first = start_node(
        "--input", shot, "--fast", env=service, mqtt=broker.mqtt, species={"bundle": "species"}
    )
    assert first.process.wait(120) == 0
    first.config.write_text("")
    (species / "manifest.json").write_bytes(bytes(100))
    assert "node.yaml is empty" in cli("run", "-c", first.config, "--input", shot).stderr
    second = NodeProcess(first.config, "--input", shot, "--fast", env=service)
    assert second.process.wait(120) == 0
    inbox.wait("alert/gunshot", id=second.printed[0]["id"])
    problems = inbox.wait("status", lambda status: status["problems"], state="stopped")["problems"]
    assert [problem.partition(":")[0] for problem in problems] == [
        "the last good settings are used",
        "species are left out",
    ]


def test_a_possible_threat_has_its_own_topic_and_is_printed_only_on_request(broker, inbox, start_node, shot):
    levels = {"gunshot": {"threshold": 0.99999999, "possible_threshold": 0.3}}
    node = start_node("--input", shot, "--fast", mqtt=broker.mqtt, detect=levels)
    assert node.process.wait(120) == 0
    sent = inbox.wait("forest/ridge/possible/gunshot", phase="start", possible=True)
    assert (node.printed, inbox.json("/alert/")) == ([], [])
    assert sent in json_lines(cli("alerts", "-c", node.config, "--format", "jsonl", "--possible").stdout)


def test_a_flat_battery_says_goodbye_and_the_sun_brings_the_node_back(
    broker, inbox, start_node, long_quiet, tmp_path
):
    gauge = tmp_path / "capacity"
    gauge.write_text("30")
    node = start_node(
        "--input",
        long_quiet,
        mqtt=broker.mqtt,
        node={"status_interval_s": 1},
        battery={"file": "capacity", "check_s": 1},
    )
    inbox.wait("status", lambda status: status["species_shed_s"], battery={"tier": "saving", "percent": 30})
    gauge.write_text("5")
    inbox.wait("status", state="asleep", online=False)
    gauge.write_text("90")
    inbox.wait("status", state="listening", battery={"tier": "normal", "percent": 90})
    assert not [status for status in inbox.json("status") if status["state"] == "lost"]
    write_config(tmp_path, mqtt=broker.mqtt, battery={"file": "capacity", "check_s": 1, "power_off": True})
    node.reload()
    node.wait_for_log("reloaded")
    gauge.write_text("5")
    assert node.process.wait(60) == 75


@pytest.fixture
def shot(scene, tmp_path):
    soundfile.write(tmp_path / "shot.wav", load(scene, 15, 22), RATE_HZ)
    return tmp_path / "shot.wav"


def test_by_default_a_station_gets_resends_but_no_audio_or_settings(
    broker, inbox, start_node, shot, long_quiet
):
    start_node("--input", shot, long_quiet, mqtt=broker.mqtt)
    alert = inbox.wait("alert/gunshot")
    inbox.client.publish("forest/ridge/request", b"\xff junk", qos=1)
    assert "allow.clips" in ask(inbox, "1", type="clip", alert=alert["id"])["error"]
    assert "allow.settings" in ask(inbox, "2", type="settings", detect={"gunshot": {"threshold": 1}})["error"]
    assert ask(inbox, "3", type="resend", stream=alert["stream"], ranges=[[1, 1]])["resent"] == 1
    wait_for(lambda: inbox.json("alert").count(alert) == 2)
    assert not [message for message in inbox.messages if "clip" in message.topic]


def test_where_allowed_clips_are_sent_and_settings_outlast_a_restart(
    broker, inbox, start_node, shot, long_quiet, tmp_path
):
    sections = {"mqtt": broker.mqtt, "allow": {"clips": True, "settings": True}}
    node = start_node("--input", shot, long_quiet, **sections)
    alert = inbox.wait("alert/gunshot")
    assert ask(inbox, "1", type="clip", alert=alert["id"])["ok"]
    [clip] = [message for message in inbox.messages if message.topic.endswith(f"clip/{alert['id']}")]
    assert soundfile.info(io.BytesIO(clip.payload)).duration == pytest.approx(6, abs=0.6)

    for n, detect in enumerate([{"gunshot": {"threshold": 7}}, {"gunshot": {"bundle": "/x"}}, {"mqtt": {}}]):
        assert not ask(inbox, f"bad{n}", type="settings", detect=detect)["ok"]
    assert ask(inbox, "2", type="settings", detect={"gunshot": {"threshold": 0.777}})["ok"]
    assert inbox.wait("status", settings_request="2")["thresholds"]["gunshot"] == 0.777

    node.stop()
    inbox.wait("status", state="stopped")
    inbox.messages.clear()
    node = start_node("--input", long_quiet, **sections)
    assert inbox.wait("status", state="listening")["thresholds"]["gunshot"] == 0.777
    write_config(tmp_path, **sections, detect={"gunshot": {"threshold": 0.6}})
    node.reload()
    inbox.wait("status", lambda status: status["thresholds"]["gunshot"] == 0.6)


def test_files_that_raise_nothing_end_the_run_though_the_broker_is_away(idle_broker, start_node, tmp_path):
    soundfile.write(tmp_path / "short.wav", noise(1), RATE_HZ)
    assert start_node("--input", tmp_path / "short.wav", mqtt=idle_broker.mqtt).process.wait(120) == 0
