"""An emulated guest, run through its agent. Its only network is a cable to the other guest."""

import base64
import json
import random
import socket
import subprocess
import time

_ENVIRONMENT = "HOME=/root LC_ALL=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin NUMBA_CPU_NAME=generic"
_NEEDLESS = (
    *("apt-daily.timer", "apt-daily-upgrade.timer", "e2scrub_reap.service", "fstrim.timer", "getty.target"),
    *("ldconfig.service", "systemd-journal-catalog-update.service", "systemd-binfmt.service"),
)
# Emulation is slow, and slower still on a busy host.
_KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 systemd.show_status=error",
    "mitigations=off init_on_alloc=0 cryptomgr.notests no_timer_check nowatchdog",
    "systemd.default_device_timeout_sec=1800 systemd.default_timeout_start_sec=1800 systemd.ssh_auto=no",
    *(f"systemd.mask={unit}" for unit in _NEEDLESS),
)


class Guest:
    def __init__(self, folder, image, name, number, peer, memory_mb, *options):
        self.disk, self.boot_partition = folder / f"{name}.disk", folder / f"{name}.boot"
        self._image, self._agent, self._process = image, folder / f"{name}.agent", None
        cable = (
            f"local.type=unix,local.path={folder / name}.net,remote.type=unix,remote.path={folder / peer}.net"
        )
        self._command = [
            *f"qemu-system-x86_64 -accel tcg -cpu Nehalem -m {memory_mb} -nodefaults -display none".split(),
            *("-kernel", image / "kernel", "-initrd", image / "initrd"),
            *("-append", " ".join((*_KERNEL_OPTIONS, *options))),
            *(
                "-chardev",
                f"file,id=console,append=on,path={folder / name}.log",
                "-serial",
                "chardev:console",
            ),
            *("-drive", f"file={self.disk},format=raw,if=virtio"),
            *("-drive", f"file={self.boot_partition},format=raw,if=virtio"),
            *("-netdev", f"dgram,id=cable,{cable}"),
            *("-device", f"virtio-net-pci,netdev=cable,romfile=,mac=52:54:00:00:00:0{number}"),
            *("-chardev", f"socket,id=agent,path={self._agent},server=on,wait=off"),
            *(
                "-device",
                "virtio-serial",
                "-device",
                "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
            ),
            *("-device", "virtio-rng-pci"),
        ]

    def flash(self, *files):
        """A new disk, and a FAT partition of Raspberry Pi OS's size with these files and folders."""
        subprocess.run(["cp", "--sparse=always", self._image / "prebuilt", self.disk], check=True)
        self.boot_partition.unlink(missing_ok=True)
        subprocess.run(
            ["mkfs.vfat", "-F32", "-C", self.boot_partition, "524288"], check=True, capture_output=True
        )
        subprocess.run(["mcopy", "-s", "-i", self.boot_partition, *files, "::"], check=True)

    def power_on(self):
        self._process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL)
        self.wait("mountpoint /boot/firmware")

    def cut_power(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def run(self, script, fails=False):
        """What a bash script printed, run as root."""
        status, output = self._run(script)
        assert bool(status) == fails, f"{script}\nexited with {status}:\n{output}"
        return output.strip()

    def wait(self, script, seconds=1800):
        """Until the script succeeds."""
        deadline, output = time.monotonic() + seconds, "the guest agent does not answer"
        while time.monotonic() < deadline:
            assert self._process.poll() is None, "QEMU has stopped"
            try:
                status, output = self._run(script)
            except OSError:
                status = 1
            if not status:
                return output.strip()
            time.sleep(5)
        raise AssertionError(f"gave up waiting for: {script}\n{output}")

    def _run(self, script):
        arguments = ["-c", f"exec 2>&1; set -e; export {_ENVIRONMENT}\n{script}"]
        started = self._ask("guest-exec", {"path": "/bin/bash", "arg": arguments, "capture-output": True})
        while not (result := self._ask("guest-exec-status", started))["exited"]:
            time.sleep(1)
        return result.get("exitcode", 1), base64.b64decode(result.get("out-data", "")).decode(
            errors="replace"
        )

    def _ask(self, command, arguments):
        """An answer to an earlier question that timed out may still come, so each has an id."""
        number = random.getrandbits(30)
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(120)
            channel.connect(str(self._agent))
            channel.sendall(json.dumps({"execute": command, "arguments": arguments, "id": number}).encode())
            for line in channel.makefile():
                if (answer := json.loads(line)).get("id") == number:
                    return answer["return"]
        raise ConnectionError("the guest agent hung up")
