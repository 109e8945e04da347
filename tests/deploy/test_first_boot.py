"""first-boot.sh on a scratch boot partition. `make guest-test` runs it for real."""

import shutil

import pytest

from tests.deploy.scratch import REPO, Scratch


class Card(Scratch):
    def __init__(self, folder):
        super().__init__(folder)
        self.settings, self.deploy = self.root / "forest-edge-settings", self.root / "package/deploy"
        self.deploy.mkdir(parents=True)
        shutil.copy(REPO / "deploy/first-boot.sh", self.deploy)
        self.settings.mkdir()
        (self.settings / "password.txt").write_text("secret")
        (self.settings / "node.yaml").write_text("# file: /run/battery/in1_input\n")
        self.stand_in("forest-edge", "echo FAIL microphone; exit 1")
        for name in ("sync", "install", "udevadm"):
            self.stand_in(name)

    def boot(self, installer="true", status=0):
        (self.deploy / "install.sh").write_text(installer)
        self.run(self.deploy / "first-boot.sh", self.settings, status=status)

    @property
    def secrets(self):
        return list(self.root.rglob("password.txt"))


@pytest.fixture
def card(tmp_path):
    return Card(tmp_path)


def test_a_node_that_fails_a_check_still_listens_and_its_secrets_leave(card):
    card.boot()
    assert card.calls("forest-edge") == ["doctor --queue"]
    assert (card.calls("systemctl")[-1], card.secrets, card.calls("udevadm")) == ("start forest-edge", [], [])
    assert "FAIL microphone" in (card.root / "forest-edge-report.txt").read_text()


def test_a_failed_install_keeps_the_settings_for_the_next_boot(card):
    card.boot("echo no room; exit 1", status=1)
    assert card.secrets and "no room" in (card.root / "forest-edge-report.txt").read_text()


def test_secrets_that_a_power_cut_left_half_erased_are_erased_and_not_installed(card):
    card.settings.rename(f"{card.settings}.used")
    card.boot("exit 1")
    assert not card.secrets


def test_a_battery_gauge_gets_its_udev_rules(card):
    (card.settings / "node.yaml").write_text("battery:\n  file: /run/battery/in1_input\n")
    card.boot()
    assert card.calls("install")[0].endswith("90-battery.rules /etc/udev/rules.d/")
