"""The sections about the device itself."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from edge.mqtt.messages.fields import Latitude, Longitude
from edge.pipeline.schedule import Site
from edge.system.settings import Section, SitePath, matching

NodeId = Annotated[
    str, matching(r"\w[\w.-]{0,63}", "use up to 64 letters, digits, dots and dashes, such as ridge-07")
]
_PublicKey = Annotated[
    str, matching(r"[A-Za-z0-9+/]{43}=", "copy it from a node.yaml that `forest-edge provision` wrote")
]
_BY_NAME = "give the device's name or a part of it, such as USB; its number can change on reboot"


def default_state_dir() -> Path:
    if systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(systemd)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "forest-edge"


class NodeSettings(Section):
    id: NodeId | None = None
    state_dir: SitePath = Field(default_factory=default_state_dir)
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    timezone: ZoneInfo | None = None
    trust_clock: bool = False
    clock_error_ms: Annotated[float, Field(ge=0, le=3_600_000)] | None = None
    """Where the user knows better than the kernel."""
    status_interval_s: Annotated[float, Field(ge=1, le=86_400)] = 900

    @model_validator(mode="after")
    def _both_coordinates(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        return self

    @property
    def site(self) -> Site:
        return Site(self.latitude, self.longitude, self.timezone)


class AudioSettings(Section):
    device: Annotated[str, matching(r"(?!\d+$|(plug)?hw:).+", _BY_NAME)] | None = None


class StorageSettings(Section):
    max_alerts: Annotated[int, Field(ge=10, le=10_000_000)] = 200_000
    clips_mb: Annotated[float, Field(ge=0, le=100_000)] = 500


class AllowSettings(Section):
    """What a station may ask for."""

    clips: bool = False
    settings: bool = False
    updates: bool = False
    update_key: _PublicKey | None = None

    @model_validator(mode="after")
    def _updates_can_be_checked(self) -> Self:
        if self.updates and not self.update_key:
            raise ValueError("updates needs update_key, which `forest-edge provision` writes")
        return self


class BatterySettings(Section):
    """Levels are in the file's unit: percent for `capacity`, otherwise volts."""

    file: SitePath
    saving_below: float = 40
    resting_below: float = 25
    flat_below: float = 10
    hysteresis: Annotated[float, Field(gt=0)] = 5
    listen_s: Annotated[float, Field(ge=1, le=86_400)] = 60
    rest_s: Annotated[float, Field(ge=1, le=86_400)] = 180
    check_s: Annotated[float, Field(ge=0.1, le=600)] = 20
    power_off: bool = False

    @model_validator(mode="after")
    def _levels_fit_the_file(self) -> Self:
        if not re.fullmatch(r"capacity|voltage_(now|avg)|in\d+_input", self.file.name):
            raise ValueError("file should be a power_supply's capacity or voltage_now, or hwmon's inN_input")
        levels = {"saving_below", "resting_below", "flat_below", "hysteresis"}
        if self.unit == "volts" and (missing := sorted(levels - self.model_fields_set)):
            raise ValueError(
                f"a voltage depends on the battery's chemistry; set {', '.join(missing)} in volts"
            )
        if not self.saving_below >= self.resting_below >= self.flat_below >= 0:
            raise ValueError("the levels should fall from saving_below to resting_below to flat_below")
        if self.unit == "percent" and self.saving_below + self.hysteresis > 100:
            raise ValueError(
                "saving_below plus hysteresis is over 100 percent, so the node could not recover"
            )
        return self

    @property
    def unit(self) -> Literal["percent", "volts"]:
        return "percent" if self.file.name == "capacity" else "volts"
