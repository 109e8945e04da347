"""Names that differ between devices, even when their cards are clones."""

import contextlib
import hashlib
import re
import secrets
import socket
from pathlib import Path

from edge.config.node import NodeSettings
from edge.mqtt.link import Identity


def _hardware_mark() -> bytes:
    """The board's serial number, or else a burnt-in network address, or else the machine id."""
    cards = sorted(Path("/sys/class/net").glob("*/device"))
    built_in = [card.with_name("address") for card in cards if "/usb" not in str(card.resolve())]
    for path in (Path("/proc/device-tree/serial-number"), *built_in, Path("/etc/machine-id")):
        with contextlib.suppress(OSError):
            return path.read_bytes()
    return b""


def identify(settings: NodeSettings) -> Identity:
    mark = hashlib.sha256(_hardware_mark() + bytes(settings.state_dir)).hexdigest()
    host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])[:40] or "node"
    node = settings.id or f"{host}-{mark[:6]}"
    return Identity(node, client_id=f"{node}-{mark[:8]}", instance=secrets.token_hex(4))
