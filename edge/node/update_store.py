"""What a node keeps of its updates: one folder for each, and one file that says which is in force."""

import shutil
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from edge.mqtt.messages.update import Offer, UpdateKind, UpdateState
from edge.system.storage import write_atomically


class UpdateSlot(BaseModel):
    """One kind's newest offer, and how far it has come."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    offer: Offer
    state: UpdateState = "downloading"
    error: str | None = None
    attempts: int = 0
    good: Offer | None = None
    """The last offer that passed its probation. A node always starts with this one."""

    @property
    def in_force(self) -> Offer | None:
        return self.offer if self.state == "probation" else self.good


class _UpdateState(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal[1] = 1
    slots: dict[UpdateKind, UpdateSlot]


class UpdateStore:
    """A folder is whole and on the card before the state names it, and the state changes in one step."""

    def __init__(self, state_dir: Path) -> None:
        self._home = state_dir / "updates"
        self.parts = self._home / "parts"
        """Files on their way, named by checksum."""
        self.slots: dict[UpdateKind, UpdateSlot] = {}
        try:
            text = (self._home / "state.json").read_bytes()
            stored = _UpdateState.model_validate_json(text).slots
        except (OSError, ValueError):
            return  # The broker still holds the newest offers, so a node that lost its state gets them again.
        for kind, slot in stored.items():
            self.slots[kind] = (
                slot.model_copy(update={"state": "trying"}) if slot.state == "probation" else slot
            )

    def folder(self, offer: Offer) -> Path:
        return self._home / f"{offer.kind}-{offer.serial}"

    def folders(self, kind: UpdateKind) -> list[Path]:
        return list(self._home.glob(f"{kind}-*"))

    def put(self, slot: UpdateSlot) -> None:
        """It holds in memory even if this raises."""
        self.slots[slot.offer.kind] = slot
        self._home.mkdir(exist_ok=True)
        write_atomically(self._home / "state.json", _UpdateState(slots=self.slots).model_dump_json().encode())

    def prune(self) -> None:
        """A failed update's folder stays until the next offer, which may want the same files."""
        slots = self.slots.values()
        folders = {self.folder(offer) for slot in slots for offer in (slot.offer, slot.good) if offer}
        for path in self._home.glob("*-[0-9]*"):
            if path not in folders:
                shutil.rmtree(path, ignore_errors=True)
        coming = [slot.offer for slot in slots if slot.state == "downloading"]
        checksums = {file.sha256 for offer in coming for file in offer.files.values()}
        for path in self.parts.glob("*"):
            if path.name not in checksums:
                path.unlink()
