"""A fleet's folder, and the record in it of all that `provision` has been told."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from edge.system.errors import InputError

FILE_NAME = "fleet.json"
KEYS = Path("keys")
"""The folder that stays on the computer that runs `provision` and `update`."""


class RecordedNode(BaseModel):
    number: int
    """Gives its WireGuard address."""
    settings: dict[str, Any]
    """From its row of the table."""


class FleetRecord(BaseModel):
    format: Literal[1] = 1
    allow: dict[str, bool] = {}
    settings: dict[str, Any] = {}
    ssh_keys: list[str] = []
    nodes: dict[str, RecordedNode] = {}
    last_number: int = 1
    written: dict[str, str] = {}
    """The checksum of each file that a person may edit, as it was last written."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / FILE_NAME
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValueError:
            raise InputError(f"{path} is damaged or from a newer release; restore it from a backup") from None
