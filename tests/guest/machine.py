"""An emulated guest, run through its agent. Its only network is a cable to the other guest."""

import base64
import json
import os
import random
import socket
import subprocess
import time

_ENVIRONMENT = "HOME=/root LC_ALL=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin NUMBA_CPU_NAME=generic"
_NEEDLESS = (
    *("apt-daily.timer", "apt-daily-upgrade.timer", "e2scrub_reap.service", "fstrim.timer", "getty.target"),
    *("ldconfig.service", "systemd-journal-catalog-update.service", "systemd-binfmt.service"),
)
_KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 quiet systemd.show_status=error systemd.ssh_auto=no",
    "mitigations=off init_on_alloc=0 cryptomgr.notests no_timer_check nowatchdog",
    *(f"systemd.mask={unit}" for unit in _NEEDLESS),
)
# A busy guest's clock advances 2 ns for each instruction. So the units' own timeouts hold, and no audio is
# lost, however slow the host is.
_EMULATOR = "qemu-system-x86_64 -accel tcg -icount shift=1 -cpu Nehalem -nodefaults -display none"
_PATIENCE_S = 900


def _tool(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _ask(path, *questions):
    """The last question's answer. One to a question that timed out may still come, so each has an id."""
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(300)
        channel.connect(str(path))
        for command, arguments in questions:
            number = random.getrandbits(30)
            channel.sendall(json.dumps({"execute": command, "arguments": arguments, "id": number}).encode())
        for line in channel.makefile():
            if (answer := json.loads(line)).get("id") == number:
                assert "return" in answer, answer
                return answer["return"]
    raise ConnectionError(f"{path} hung up")


class Guest:
    def __init__(self, folder, name, number, peer, memory_mb, *options):
        self._image, self._process = folder / "image", None
        self._disk, self._boot, self._agent, self._monitor, log, cable = (
            folder / f"{name}.{part}" for part in ("disk", "boot", "agent", "monitor", "log", "net")
        )
        ends = f"local.type=unix,local.path={cable},remote.type=unix,remote.path={cable.with_stem(peer)}"
        self._command = [
            *_EMULATOR.split(),
            *("-m", str(memory_mb), "-kernel", self._image / "kernel", "-initrd", self._image / "initrd"),
            *("-append", " ".join((*_KERNEL_OPTIONS, *options))),
            *("-chardev", f"file,id=console,append=on,path={log}", "-serial", "chardev:console"),
            *("-drive", f"file={self._disk},format=qcow2,if=virtio"),
            *("-drive", f"file={self._boot},format=qcow2,if=virtio"),
            *("-netdev", f"dgram,id=cable,{ends}"),
            *("-device", f"virtio-net-pci,netdev=cable,romfile=,mac=52:54:00:00:00:0{number}"),
            *("-chardev", f"socket,id=agent,path={self._agent},server=on,wait=off"),
            *("-device", "virtio-serial", "-device", "virtio-rng-pci"),
            *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
            *("-qmp", f"unix:{self._monitor},server=on,wait=off"),
        ]

    @property
    def powered(self):
        return self._process is not None and self._process.poll() is None

    def flash(self, *files):
        """A new disk, and a FAT partition of Raspberry Pi OS's size with these files and folders."""
        fat = self._boot.with_suffix(".fat")
        fat.unlink(missing_ok=True)
        _tool("mkfs.vfat", "-F32", "-C", fat, "524288")
        _tool("mcopy", "-s", "-i", fat, *files, "::")
        for disk, base in ((self._disk, self._image / "prebuilt"), (self._boot, fat)):
            _tool("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", base, disk)

    def power_on(self, *options):
        self._process = subprocess.Popen([*self._command, *options], stdin=subprocess.DEVNULL)
        self.wait("mountpoint /boot/firmware")

    def cut_power(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def save(self, snapshot):
        """Its memory and its disks."""
        command = "human-monitor-command", {"command-line": f"savevm {snapshot}"}
        error = _ask(self._monitor, ("qmp_capabilities", {}), command)
        assert not error, error

    def restore(self, snapshot):
        self.power_on("-loadvm", snapshot)

    def run(self, script, fails=False):
        """What a bash script printed, run as root."""
        status, output = self._run(script)
        assert bool(status) == fails, f"{script}\nexited with {status}:\n{output}"
        return output.strip()

    def wait(self, script, every_s=10):
        """Until the script succeeds. It waits longer on a busy host."""
        began, output = time.monotonic(), "the guest agent does not answer"
        while time.monotonic() - began < _PATIENCE_S * max(1, os.getloadavg()[1]):
            assert self.powered, "QEMU has stopped"
            try:
                status, output = self._run(script)
            except OSError:
                status = 1
            if not status:
                return output.strip()
            time.sleep(every_s)
        raise AssertionError(f"gave up waiting for: {script}\n{output}")

    def _run(self, script):
        arguments = ["-c", f"exec 2>&1; set -e; export {_ENVIRONMENT}\n{script}"]
        job = _ask(
            self._agent, ("guest-exec", {"path": "/bin/bash", "arg": arguments, "capture-output": True})
        )
        while not (result := _ask(self._agent, ("guest-exec-status", job)))["exited"]:
            time.sleep(2)
        output = base64.b64decode(result.get("out-data", ""))
        return result.get("exitcode", 1), output.decode(errors="replace")
