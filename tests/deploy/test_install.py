"""install.sh on a scratch root, with real pip and a tiny wheel in place of the program."""

import os
import platform
import shutil
import sys
import zipfile
from pathlib import Path

import pip
import pytest

from tests.deploy.scratch import REPO, Scratch

PROGRAM = """
import os, sys
def main():
    names = ["FOREST_EDGE_CONFIG", "STATE_DIRECTORY", "NUMBA_CACHE_DIR"]
    print("version {version}", *map(os.environ.get, names))
    sys.exit("{fault}" == "demo")
"""

# Like systemd, it starts whatever `current` is. A fault is a word in the program or its settings.
SYSTEMCTL = r"""
cd "$FOREST_EDGE_ROOT"
has() { grep -qs "$1" opt/*/current/lib/*/site-packages/program.py etc/*/{node,station}.yaml; }
case $1 in
    restart) rm -f active; ! has no-start && touch active ;;
    is-active) test -e active ;;
    show) if has crash-loop; then date +%N; elif has fallback; then echo the last good settings; fi ;;
esac
"""

# Unpacking pip into each release takes seconds, so they borrow this environment's.
PYTHON = f"""
[[ $2 == venv ]] || exec "{sys.executable}" -S "$@"
"{sys.executable}" -S -m venv --without-pip "$3"
ln -s "{Path(pip.__file__).parent}" "$3"/lib/*/site-packages/
"""


class Board(Scratch):
    def __init__(self, folder):
        super().__init__(folder)
        self.kit, self.login = folder / "usb stick", folder / "login"
        self.opt, self.etc = self.root / "opt/forest-edge", self.root / "etc/forest-edge"
        for name in ("deploy", "systemd"):
            shutil.copytree(REPO / name, self.kit / name, copy_function=shutil.copyfile)
        self.login.mkdir()
        self.python = self.stand_in("python", PYTHON)
        self.stand_in("systemctl", SYSTEMCTL)
        self.stand_in("id", '[[ $1 == -u ]] && echo 0 || test -e "$FOREST_EDGE_ROOT/user"')
        self.stand_in("useradd", 'touch "$FOREST_EDGE_ROOT/user"')
        self.stand_in("runuser", 'exec "${@:4}"')
        self.stand_in("dpkg-query", "echo installed")
        self.stand_in("df", "echo 5000")
        self.stand_in("sleep")
        self.stand_in("sync")

    def offer(self, version, fault=""):
        shutil.rmtree(self.kit / "wheels", ignore_errors=True)
        (self.kit / "wheels").mkdir()
        info = f"forest_edge-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: forest-edge\nVersion: {version}\nProvides-Extra: station\n"
        with zipfile.ZipFile(self.kit / f"wheels/forest_edge-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("program.py", PROGRAM.format(version=version, fault=fault))
            wheel.writestr(f"{info}/METADATA", metadata + "Requires-Dist: numba\n" * (fault == "wheel"))
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\nforest-edge = program:main\n")
            wheel.writestr(f"{info}/RECORD", "")
        return self

    def install(self, *arguments, status=0):
        self.forget_calls()
        alone = {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": ""}
        return self.run(
            self.kit / "deploy/install.sh", *arguments, status=status, PYTHON=self.python, **alone
        )

    def command(self, service="forest-edge"):
        return self.run(self.root / "usr/local/bin" / service).split()[1:]

    @property
    def running(self):
        return self.command()[0] if (self.root / "active").exists() else None

    @property
    def restarts(self):
        return self.calls("systemctl").count("restart forest-edge")

    @property
    def releases(self):
        return len(list((self.opt / "releases").iterdir()))


@pytest.fixture
def blank(tmp_path):
    return Board(tmp_path).offer("1")


@pytest.fixture
def board(blank):
    blank.install()
    return blank


def test_first_install_warms_the_cache_as_its_own_user_and_starts_the_service(board):
    (user,) = board.calls("useradd")
    assert user.startswith("--system --user-group --groups audio")
    (demo,) = board.calls("runuser")
    assert demo.startswith("-u forest-edge") and demo.endswith(" demo")
    assert "enable --quiet forest-edge" in board.calls("systemctl")
    unit = (board.root / "etc/systemd/system/forest-edge.service").read_text()
    assert unit == (REPO / "systemd/forest-edge.service").read_text()
    assert os.access(board.opt / "current/hibernate.sh", os.X_OK)
    places = ["etc/forest-edge/node.yaml", "var/lib/forest-edge", "var/cache/forest-edge"]
    assert board.command() == ["1", *(str(board.root / place) for place in places)]
    assert not any((board.root / place).stat().st_mode & 0o007 for place in places)

    assert "up to date" in board.install()
    assert (board.restarts, board.calls("useradd"), board.calls("runuser")) == (0, [], [])


def test_upgrades_keep_settings_data_and_one_release_to_go_back_to(board):
    kept = [board.etc / "node.yaml", board.root / "var/lib/forest-edge/outbox.db"]
    for path in kept:
        path.write_text("mine")
    assert "no earlier release" in board.install("--rollback", status=1)
    board.offer("2").install()
    board.offer("3").install()
    assert (board.running, board.releases) == ("3", 2)
    board.install("--rollback")
    assert (board.running, board.restarts) == ("2", 1)
    assert [path.read_text() for path in kept] == ["mine", "mine"]


@pytest.mark.parametrize("fault", ["wheel", "demo"])
def test_an_upgrade_that_cannot_be_built_never_disturbs_the_running_node(board, fault):
    board.offer("2", fault).install(status=1)
    assert (board.running, board.restarts, board.releases) == ("1", 0, 1)


@pytest.mark.parametrize("fault", ["no-start", "crash-loop", "fallback", "hang-up"])
def test_an_upgrade_that_does_not_stay_up_is_rolled_back_with_its_unit(board, fault):
    unit = board.root / "etc/systemd/system/forest-edge.service"
    before = unit.read_text()
    (board.kit / "systemd/forest-edge.service").write_text("changed")
    if fault == "hang-up":
        board.stand_in("sleep", "kill -HUP $PPID")
    assert "runs again" in board.offer("2", fault).install(status=1)
    assert (board.running, board.releases, unit.read_text()) == ("1", 1, before)


def test_a_release_cut_short_by_a_power_cut_is_built_again(board):
    (board.opt / "current/complete").unlink()
    (board.opt / "current/bin/forest-edge").unlink()
    board.install()
    assert board.running == "1"


def test_new_settings_replace_any_but_edited_ones(board):
    yaml, password = board.etc / "node.yaml", board.etc / "password.txt"
    (board.login / "node.yaml").write_text("no-start")
    board.install("--settings", board.login, status=1)
    assert (board.running, yaml.read_text()) == ("1", (REPO / "deploy/node.yaml").read_text())

    (board.login / "node.yaml").write_text("login")
    (board.login / "password.txt").write_text("first")
    board.install("--settings", board.login)
    assert (yaml.read_text(), password.stat().st_mode & 0o777, board.restarts) == ("login", 0o640, 1)

    (board.login / "node.yaml").write_text("moved")
    board.install("--settings", board.login)
    assert yaml.read_text() == "moved"

    yaml.write_text("edited")
    (board.login / "password.txt").write_text("second")
    assert "Kept" in board.install("--settings", board.login)
    assert (yaml.read_text(), password.read_text(), board.restarts) == ("edited", "second", 1)


def test_an_offline_folder_installs_the_debian_packages_that_are_missing(blank):
    debs = blank.kit / "debs" / platform.freedesktop_os_release()["VERSION_CODENAME"]
    debs.mkdir(parents=True)
    for name in ("libportaudio2", "libopus0"):
        (debs / f"{name}.deb").write_text(name)
    blank.stand_in("dpkg-deb", 'cat "$2"')
    blank.stand_in("dpkg", 'touch "$FOREST_EDGE_ROOT/unpacked"')
    blank.stand_in(
        "dpkg-query", "[[ $4 == libportaudio2 && ! -e $FOREST_EDGE_ROOT/unpacked ]] || echo installed"
    )
    blank.install()
    assert (blank.calls("dpkg")[-1], blank.calls("apt-get")) == (f"-i {debs / 'libportaudio2.deb'}", [])


def test_a_station_has_its_own_user_and_needs_settings(blank):
    assert "needs a broker" in blank.install("--station", status=1)
    (blank.login / "station.yaml").write_text("login")
    blank.install("--station", "--settings", blank.login)
    assert "audio" not in blank.calls("useradd")[0]
    assert "restart forest-edge-station" in blank.calls("systemctl")
    assert blank.command("forest-edge-station")[1].endswith("etc/forest-edge-station/station.yaml")


@pytest.mark.parametrize(
    ("command", "script", "cause"),
    [
        ("id", "echo 1000", "with sudo"),
        ("python", "exit 1", "64-bit"),
        ("df", "echo 100", "MB free"),
        ("dpkg-query", "exit 1", "apt install python3-venv libportaudio2"),
    ],
)
def test_an_unfit_machine_is_told_why(blank, command, script, cause):
    blank.stand_in(command, script)
    assert cause in blank.install(status=1)
    assert blank.calls("systemctl") == blank.calls("apt-get") == []
