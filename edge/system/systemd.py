"""Telling systemd how the service is doing (sd_notify)."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_interval_s() -> float:
    """How often to send `WATCHDOG=1`."""
    return min(int(os.environ.get("WATCHDOG_USEC") or 60e6) / 4e6, 15)
