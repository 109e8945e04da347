"""Noticing a second device that uses this node's name."""

import time

from edge.mqtt.messages.status import Status

_REMEMBER_S = 86_400


class ClashWatch:
    """Reads the node's own status topic, where any other running instance is a twin."""

    def __init__(self, instance: str) -> None:
        self._instance = instance
        self._predecessor: str | None = None
        self._seen_at: float | None = None
        self.announced = False
        """This process's own status has reached the broker."""

    @property
    def problem(self) -> str | None:
        if self._seen_at is None or time.monotonic() - self._seen_at > _REMEMBER_S:
            return None
        return "clash: another device uses this node.id; give each its own"

    def see(self, payload: bytes, retained: bool) -> None:
        try:
            status = Status.model_validate_json(payload)
        except ValueError:
            return
        if status.instance in (None, self._instance):
            return
        # What the broker held before this process began is this node's own past.
        if retained and (not self.announced or status.instance == self._predecessor):
            self._predecessor = status.instance
        elif retained or status.online:
            self._seen_at = time.monotonic()
