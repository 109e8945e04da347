"""A fleet from first boot to an upgrade, in two QEMU guests with Debian's real systemd: `make guest-test`.

One guest is the broker and the station. The other is a node with 512 MB, which is only ever given its boot
partition. The guest agent is used to watch it, to play it sounds and to break it. Both are
emulated, so the releases are built beforehand, in a chroot.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import soundfile

from edge import __version__
from edge.audio.samples import RATE_HZ
from edge.models.bundle import load_bundle, save_bundle, shipped
from edge.node.demo import scene
from tests.guest.machine import Guest

REPO = Path(__file__).resolve().parents[2]
BOOT = "/boot/firmware"
NODE = "ridge-07"
PAGE_PASSWORD = "/etc/forest-edge-station/page-password.txt"
UPDATE = "/opt/forest-edge-station/current/bin/forest-edge update"
MAIN_PID = "$(systemctl show --value -p MainPID {})"


def host(*command):
    subprocess.run(command, check=True, cwd=REPO, stdin=subprocess.DEVNULL)


class Run:
    def __init__(self, folder):
        self.folder, self.files = folder, folder / "files"
        self.hub = Guest(folder, "hub", 1, "node", 1024, "cloud-init=disabled")
        self.node = Guest(folder, "node", 2, "hub", 512)

    def prepare(self):
        files = self.files
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir(parents=True)
        if not (self.folder / "image/disk").exists():
            host("tests/guest/image.sh", self.folder / "image")
        host("env", f"PYTHON={sys.executable}", "deploy/offline.sh", files / "forest-edge", "amd64", "trixie")
        host("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", files / "id_ed25519")
        (files / "nodes.csv").write_text(
            f"id,latitude,longitude,microphone\n{NODE},49.07,13.35,Loopback\nvalley-02,49.06,13.37,\n"
        )
        # Emulation is too slow to listen for birds too.
        (files / "shared.yaml").write_text(
            "detect: {species: {enabled: false}}\nmqtt: {timeout_s: 120}\n"
            "station: {forward: {webhook: 'http://127.0.0.1:9000/'}}\n"
        )
        host(
            *(sys.executable, "-m", "edge", "provision", files / "nodes.csv", "-o", files / "fleet"),
            *("--broker", "broker.example.org", "--allow-clips", "--allow-settings", "--allow-updates"),
            *("--settings", files / "shared.yaml", "--ssh-key", files / "id_ed25519.pub"),
        )
        samples = scene()
        soundfile.write(files / "scene.wav", samples, RATE_HZ)
        soundfile.write(
            files / "breeze.wav", np.random.default_rng(0).normal(0, 0.002, 60 * RATE_HZ), RATE_HZ
        )
        old = load_bundle(shipped("sounds"), "sounds")
        weights = {name: old.read(name) for name in old.manifest.sha256} | {
            "new.bin": samples[:50_000].tobytes()
        }
        save_bundle(files / "tuned", old.manifest.model_copy(update={"name": "tuned"}), weights, "")
        (wheel,) = (files / "forest-edge/wheels").glob("forest_edge-*")
        self._rewrite(wheel, files / "newer.whl", "edge/__init__.py", '\n__version__ += "+newer"\n')
        crash = '\ndef main():\n    sys.exit("run" in sys.argv)\n'
        self._rewrite(wheel, files / "broken.whl", "edge/cli/main.py", crash)
        disk = self.folder / "image/prebuilt"
        host("cp", "--sparse=always", self.folder / "image/disk", disk)
        host("unshare", "--mount", "--pid", "--net", "--fork", "tests/guest/prebuild.sh", disk, files)

    def install_broker_and_station(self):
        self.hub.flash(*self.files.iterdir(), Path(__file__).with_name("phone.py"))
        self.hub.power_on()
        self.hub.run(f"""
            cd {BOOT}
            bash forest-edge/deploy/mosquitto/setup.sh install fleet/broker
            bash forest-edge/deploy/install.sh --station --settings fleet/station
            systemctl enable mosquitto
            systemd-run --unit=phone python3 {BOOT}/phone.py""")
        planned = self.hub.run(self._station("overview"))
        assert NODE in planned and "valley-02" in planned, planned

    def first_boot_with_a_power_cut(self):
        sounds = self.files / "scene.wav", self.files / "breeze.wav"
        self.node.flash(*(self.files / "fleet/nodes" / NODE).iterdir(), self.files / "forest-edge", *sounds)
        self.node.power_on()
        self.node.wait("test -e /etc/forest-edge/password.txt", every_s=3)
        self.node.cut_power()
        self.node.power_on()
        self._play("breeze.wav")
        self.node.wait("systemctl is-active forest-edge-first-boot")
        self.node.wait("! systemctl is-active forest-edge-first-boot")
        print(report := self.node.run(f"cat {BOOT}/forest-edge-report.txt"))
        assert "ok    microphone" in report and "FAIL" not in report
        self.node.wait("systemctl is-active ssh")
        self.node.run("runuser -u forest-admin -- sudo -n true")
        self.node.run(f"systemctl is-active forest-edge; test ! -e {BOOT}/forest-edge-settings")
        self.hub.wait('grep \'"type": *"test"\' /root/notices')
        password = next((self.files / "fleet/nodes" / NODE).rglob("password.txt")).read_text().strip()
        self.node.run(f"sync; grep -c {password} /dev/vdb", fails=True)

    def alert_reaches_the_phone_over_tls(self):
        self._wait_until_listening()
        self._play("scene.wav")
        for kind in ("gunshot", "chainsaw"):
            self.hub.wait(f'grep \'"kind": *"{kind}"\' /root/notices')
        self.node.run("ss -Htn state established dport = :8883 | grep 10.0.0.1")

    def units_are_hardened(self):
        for guest, unit in ((self.node, "forest-edge"), (self.hub, "forest-edge-station")):
            pid = MAIN_PID.format(unit)
            status = " ".join(guest.run(f"cat /proc/{pid}/status").split())
            for expected in ("CapBnd: 0000000000000000", "NoNewPrivs: 1", "Seccomp: 2"):
                assert expected in status, status
            assert guest.run(f"ps -o user:32= -p {pid}") == unit
            assert "Read-only" in guest.run(f"nsenter -m -t {pid} touch /etc/written", fails=True)
            print(guest.run(f"systemd-analyze security --threshold=25 {unit} | tail -n 1"))

    def watchdog_restarts_a_stuck_node(self):
        pid = self.node.run(f"echo {MAIN_PID.format('forest-edge')}")
        self.node.run(f"kill -STOP {pid}")
        self.node.wait("journalctl -b -u forest-edge | grep 'Watchdog timeout'")
        self.node.wait(f"test ! -e /proc/{pid}")
        self._wait_until_listening()

    def power_cut_in_probation_loses_no_alert(self):
        self.hub.run(f"{UPDATE} send {BOOT}/tuned --node {NODE} --fleet {BOOT}/fleet")
        self._wait_for_status('"sounds":"tuned@')
        before = self._gunshots()
        self.hub.run("systemctl stop mosquitto")
        log = f"journalctl -u forest-edge --since @{self.node.run('date +%s')}"
        self._play("scene.wav")
        self.node.wait(f"{log} | grep -E '(start|update) +gunshot'")
        self.node.cut_power()
        self.hub.run("systemctl start mosquitto")
        self.node.power_on()
        self._wait_until_listening()
        self.hub.wait(f'test $({self._station("alerts")} | grep -o \'"kind":"gunshot\' | wc -l) -gt {before}')
        self.node.wait('grep \'"state":"probation".*"attempts":2\' /var/lib/forest-edge/updates/state.json')
        self.node.wait('grep \'"state":"active"\' /var/lib/forest-edge/updates/state.json', every_s=30)
        print(self.node.run(f"grep -E 'VmHWM|VmRSS' /proc/{MAIN_PID.format('forest-edge')}/status"))

    def station_takes_a_new_password(self):
        pid = f"echo {MAIN_PID.format('forest-edge-station')}"
        old, before = self.hub.run(f"cat {PAGE_PASSWORD}"), self.hub.run(pid)
        self.hub.run(f"openssl rand -hex 16 >{PAGE_PASSWORD}; systemctl reload forest-edge-station")
        self.hub.wait(self._station("alerts"))
        assert "401" in self.hub.run(self._station("alerts", old), fails=True)
        assert self.hub.run(pid) == before

    def ansible_upgrades_and_rolls_back(self):
        self.hub.run(f"""
            cp -RT {BOOT}/forest-edge /root/package
            dpkg -i /root/package/debs/trixie/wireguard-tools*.deb
            install -D -m 600 {BOOT}/id_ed25519 /root/.ssh/id_ed25519
            install -m 600 {BOOT}/fleet/broker/forest.conf /etc/wireguard/
            systemctl enable --now wg-quick@forest""")
        self.hub.wait("wg show forest endpoints | grep 10.0.0.2")

        def play(wheel, *options, fails=False):
            return self.hub.run(
                f"""cp {BOOT}/{wheel} /root/package/wheels/forest_edge-*.whl
                ansible-playbook -i {BOOT}/fleet/broker/inventory.yaml /root/package/deploy/upgrade.yml \
                    {" ".join(options)}""",
                fails,
            )

        # The other node was never switched on, which Ansible counts as a failure after it has done the rest.
        self.node.run("mv /opt/prebuilt/newer/* /opt/forest-edge/releases/")
        recap = play("newer.whl", fails=True)
        assert re.search(f"{NODE} .* unreachable=0 +failed=0", recap), recap
        assert re.search("valley-02 .* unreachable=1", recap), recap
        self._wait_for_status(f'"code":"{__version__}+newer"')
        print(
            "Over WireGuard, in bytes:",
            self.hub.run("wg show forest transfer | cut -f 2- | sort -n | tail -n 1"),
        )
        self.node.run("mv /opt/prebuilt/broken/* /opt/forest-edge/releases/")
        recap = play("broken.whl", "--limit", NODE, fails=True)
        assert "rolled back;" in recap, recap
        self.node.run(
            "systemctl is-active forest-edge; grep +newer /opt/forest-edge/current/lib/*/*/edge/__init__.py"
        )
        play("broken.whl", "--limit", NODE, "-e rollback=true")
        self._wait_for_status(f'"code":"{__version__}"')

    def _gunshots(self):
        return self.hub.run(self._station("alerts")).count('"kind":"gunshot')

    def _play(self, name):
        self.node.run(f"""
            systemctl stop sound || true
            systemd-run --collect --unit=sound --working-directory={BOOT} sh -c \
                'aplay -D plughw:0,1 {name}; while :; do aplay -D plughw:0,1 breeze.wav || sleep 1; done'""")

    def _wait_until_listening(self):
        self._play("breeze.wav")
        self.node.wait("systemctl show --value -p StatusText forest-edge | grep ^listening")

    def _wait_for_status(self, text):
        self.hub.wait(f"{self._station(f'node?id={NODE}')} | grep -F '{text}'")

    @staticmethod
    def _station(path, password=f"$(cat {PAGE_PASSWORD})"):
        return f"curl -fsS -u ranger:{password} http://127.0.0.1:8080/api/{path}"

    @staticmethod
    def _rewrite(wheel, target, module, addition):
        with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(target, "w") as new:
            for item in old.infolist():
                new.writestr(item, old.read(item) + addition.encode() * (item.filename == module))


STEPS = [name for name in vars(Run) if not name.startswith("_")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the disks, about 6 GB; the Debian image is kept there")
    parser.add_argument(
        "--from",
        dest="first",
        choices=STEPS,
        default=STEPS[0],
        help="go on from the snapshot before this step",
    )
    arguments = parser.parse_args()
    run = Run(arguments.folder.resolve())
    guests = run.hub, run.node
    try:
        if STEPS.index(arguments.first) > STEPS.index("install_broker_and_station"):
            run.hub.restore(arguments.first)
        if STEPS.index(arguments.first) > STEPS.index("first_boot_with_a_power_cut"):
            run.node.restore(arguments.first)
        for step in STEPS[STEPS.index(arguments.first) :]:
            began = time.monotonic()
            _save(guests, step)
            getattr(run, step)()
            print(f"passed  {step.replace('_', ' ')} ({time.monotonic() - began:.0f} s)", flush=True)
    except (AssertionError, KeyboardInterrupt):
        _save(guests, "failed")
        for guest in guests:
            if guest.powered:
                print(guest.run("journalctl -b -n 40 -u 'forest-edge*' -u mosquitto"))
        raise
    finally:
        for guest in guests:
            guest.cut_power()


def _save(guests, snapshot):
    for guest in guests:
        if guest.powered:
            guest.save(snapshot)


if __name__ == "__main__":
    main()
