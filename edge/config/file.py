"""The whole YAML file. A node and a station each read the sections that concern them."""

from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr, ValidationError

from edge.config.detect import Detect, SoundsSettings, SpeciesSettings
from edge.config.document import MAX_BYTES, Origin, read_document
from edge.config.node import AllowSettings, AudioSettings, BatterySettings, NodeSettings, StorageSettings
from edge.config.station import StationSettings
from edge.config.validation import explain_errors
from edge.mqtt.broker import MqttSettings
from edge.mqtt.budget import LinkSettings
from edge.system.errors import InputError
from edge.system.settings import Section


class Config(Section):
    node: NodeSettings = Field(default_factory=NodeSettings)
    audio: AudioSettings = Field(default_factory=AudioSettings)
    mqtt: MqttSettings | None = None
    detect: dict[str, Detect] = Field(default_factory=dict)
    sounds: SoundsSettings = Field(default_factory=SoundsSettings)
    species: SpeciesSettings = Field(default_factory=SpeciesSettings)
    link: LinkSettings = Field(default_factory=LinkSettings)
    battery: BatterySettings | None = None
    storage: StorageSettings = Field(default_factory=StorageSettings)
    allow: AllowSettings = Field(default_factory=AllowSettings)
    station: StationSettings = Field(default_factory=StationSettings)

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @property
    def origin(self) -> Origin:
        return self._origin


def load_config(path: Path | None) -> Config:
    """The settings in `path`; with None, the defaults."""
    if path is None:
        return Config()
    try:
        with path.open("rb") as file:
            return parse_config(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        advice = "; `forest-edge init` writes one" * isinstance(error, FileNotFoundError)
        raise InputError(f"{path}: {error.strerror}{advice}") from error


def load_node_config(path: Path | None) -> Config:
    """A node that took an empty file for the defaults would listen with no broker, and tell nobody."""
    config = load_config(path)
    if path and not config.origin.text.strip():
        raise InputError(f"{path} is empty, as after a failed save; `forest-edge init` writes a new one")
    return config


def parse_config(text: bytes, path: Path) -> Config:
    values, origin = read_document(text, str(path))
    return validated(values, origin, path.parent)


def validated(values: Any, origin: Origin, folder: Path = Path()) -> Config:
    try:
        config = Config.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        raise explain_errors(error, Config, origin) from None
    config._origin = origin
    return config
