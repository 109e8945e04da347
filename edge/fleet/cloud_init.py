"""The files that make stock Raspberry Pi OS install a node at its first boot."""

import re
import unicodedata
from collections.abc import Sequence

import yaml

SETTINGS_FOLDER = "forest-edge-settings"
ADMIN = "forest-admin"

# bootcmd runs at every boot. runcmd would run once, and a power cut during the install would be final.
# cloud-init marks its own steps as done before their files reach the card, so a cut can leave the host keys
# and sudo rules empty. They are redone until the tunnel is set up, which is after the installer has synced.
_START = f"""\
test -d /boot/firmware/{SETTINGS_FOLDER} || test -d /boot/firmware/{SETTINGS_FOLDER}.used || exit 0
test -e /etc/wireguard/forest.conf || rm -f /var/lib/cloud/instance/sem/config_*
for script in /boot/firmware/*/deploy/first-boot.sh; do :; done
systemd-run --no-block --unit=forest-edge-first-boot /bin/bash "$script" /boot/firmware/{SETTINGS_FOLDER}
"""


def user_data(node: str, ssh_keys: Sequence[str]) -> bytes:
    """It holds no secret, since it stays on the boot partition."""
    admin = {
        "name": ADMIN,
        "shell": "/bin/bash",
        "sudo": "ALL=(ALL) NOPASSWD:ALL",
        "lock_passwd": True,
        "ssh_authorized_keys": list(ssh_keys),
    }
    values = {
        "hostname": _host_name(node),
        "manage_etc_hosts": "localhost",
        "ssh_pwauth": False,
        "ssh_genkeytypes": ["ed25519"],
        "users": [admin] if ssh_keys else [],
        "bootcmd": [["sh", "-c", _START]],
    }
    return f"#cloud-config\n{yaml.safe_dump(values, sort_keys=False)}".encode()


def meta_data(node: str) -> bytes:
    """With `dsmode: local`, cloud-init needs no network."""
    return yaml.safe_dump({"instance-id": f"forest-edge-{_host_name(node)}", "dsmode": "local"}).encode()


def _host_name(node: str) -> str:
    plain = unicodedata.normalize("NFKD", node).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", plain))[:63].strip("-") or "node"
