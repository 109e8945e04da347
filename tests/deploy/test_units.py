import re
import subprocess
import sys

import pytest

from edge.node.daemon import EXIT_POWER_OFF
from tests.deploy.scratch import REPO, Scratch

UNITS = ["forest-edge.service", "forest-edge-station.service"]


def analyze(*arguments):
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("name", UNITS)
def test_unit_passes_systemd_analyze_verify(name, tmp_path):
    # verify wants every program to exist.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/forest-edge").symlink_to(sys.executable)
    (tmp_path / "hibernate.sh").symlink_to(REPO / "systemd/hibernate.sh")
    text = (REPO / "systemd" / name).read_text()
    (tmp_path / name).write_text(re.sub(r"/opt/[\w-]+/current", str(tmp_path), text))
    assert name not in analyze("verify", "--man=no", tmp_path / name).stderr


@pytest.mark.parametrize("name", UNITS)
def test_unit_has_an_exposure_of_at_most_2_5_in_10(name):
    report = analyze("security", "--offline=yes", "--threshold=25", REPO / "systemd" / name)
    assert "Overall exposure level" in report.stdout


def test_system_call_filter_lets_the_node_do_its_unusual_work():
    def expand(name):
        if not name.startswith("@"):
            return {name}
        lines = analyze("syscall-filter", name).stdout.splitlines()[1:]
        return {call for line in lines if line.strip() and "#" not in line for call in expand(line.strip())}

    (names,) = re.findall(r"^SystemCallFilter=(.*)", (REPO / "systemd" / UNITS[0]).read_text(), re.MULTILINE)
    allowed = set().union(*map(expand, names.split()))
    assert {"memfd_create", "clock_adjtime", "vfork", "execve", "flock", "ioctl", "mprotect"} <= allowed
    assert not {"clock_settime", "reboot", "mount"} & allowed


def test_scripts_pass_shellcheck():
    scripts = [*REPO.glob("deploy/**/*.sh"), *REPO.glob("systemd/*.sh"), *REPO.glob("tests/guest/*.sh")]
    done = subprocess.run(["shellcheck", *scripts], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


class TestHibernate:
    NOW_S = 1_800_000_000

    @pytest.fixture
    def scratch(self, tmp_path):
        scratch = Scratch(tmp_path)
        (scratch.root / "since_epoch").write_text(f"{self.NOW_S}\n")
        (scratch.root / "wakealarm").touch()
        return scratch

    def stop(self, scratch, **changes):
        variables = {"WAKE_RTC": scratch.root, "EXIT_CODE": "exited", "EXIT_STATUS": EXIT_POWER_OFF}
        return scratch.run("systemd/hibernate.sh", **variables | changes)

    @pytest.mark.parametrize(("asked", "after_s"), [("", 3600), ("7200", 7200), ("5", 3600), ("2h", 3600)])
    def test_a_flat_battery_sets_the_alarm_and_powers_off(self, scratch, asked, after_s):
        self.stop(scratch, WAKE_AFTER_S=asked)
        assert int((scratch.root / "wakealarm").read_text()) == self.NOW_S + after_s
        assert scratch.calls("systemctl") == ["--no-block poweroff"]

    @pytest.mark.parametrize(("code", "status"), [("exited", 0), ("exited", 2), ("killed", "ABRT"), ("", "")])
    def test_any_other_exit_does_nothing(self, scratch, code, status):
        self.stop(scratch, EXIT_CODE=code, EXIT_STATUS=status)
        assert scratch.calls("systemctl") == []
        assert (scratch.root / "wakealarm").read_text() == ""

    @pytest.mark.parametrize("fault", ["no alarm", "unreadable clock", "not armed", "armed for another time"])
    def test_without_a_sure_alarm_the_board_stays_on_and_the_node_returns_later(self, scratch, fault):
        if fault == "no alarm":
            (scratch.root / "wakealarm").unlink()
        elif fault == "unreadable clock":
            (scratch.root / "since_epoch").unlink()
        else:
            read_back = "" if fault == "not armed" else self.NOW_S + 90_000
            scratch.stand_in("cat", f"[[ $1 == *wakealarm ]] && echo {read_back} || echo {self.NOW_S}")
        assert "staying on" in self.stop(scratch)
        assert scratch.calls("systemctl") == ["--no-block stop forest-edge.service"]
        (timer,) = scratch.calls("systemd-run")
        assert timer.endswith("--on-active=3600 systemctl start forest-edge.service")

    def test_without_alarm_or_timer_the_service_is_left_to_restart(self, scratch):
        (scratch.root / "wakealarm").unlink()
        scratch.stand_in("systemd-run", "exit 1")
        self.stop(scratch, status=1)
        assert scratch.calls("systemctl") == []
