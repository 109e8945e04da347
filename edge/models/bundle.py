"""Model bundles: a folder with a versioned JSON manifest, a card, and `.npz` and `.tflite` files."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from edge.system.errors import InputError
from edge.system.settings import FileName
from edge.system.storage import write_atomically

FORMAT = 1
MANIFEST = "manifest.json"
CARD = "CARD.md"
TUNING_PREFIX = "tuning"
LONGEST_LABEL = 100
EXAMPLES = "examples.npz"
"""Each label's best logit on its validation examples, from which `tune` prices a threshold."""

BundleKind = Literal["sounds", "species"]
Arrays = Mapping[str, NDArray[Any]]


class Region(BaseModel):
    """Where a species lives, as a box in degrees. `west` > `east` crosses the date line."""

    model_config = ConfigDict(frozen=True)

    name: str
    south: float
    north: float
    west: float
    east: float

    def contains(self, latitude: float, longitude: float) -> bool:
        width = self.east - self.west + (360 if self.west > self.east else 0)
        return self.south <= latitude <= self.north and (longitude - self.west) % 360 <= width


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    kind: BundleKind
    name: str
    labels: tuple[Annotated[str, Field(min_length=1, max_length=LONGEST_LABEL)], ...]
    thresholds: dict[str, Annotated[float, Field(gt=0, le=1)]]
    """The default confidence at which each label raises an alert."""
    possible_thresholds: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}
    """The lower confidence at which a threat is possible. A bundle may name none."""
    settings: dict[str, Any] = {}
    """Front end and calibration; the listener knows their shape."""
    region: Region | None = None
    """Of every label that `regions` does not list. None is anywhere."""
    regions: dict[str, Region | None] = {}
    common_names: dict[str, str] = {}
    credits: tuple[str, ...] = ()
    sha256: dict[FileName, str] = {}
    """By file name; `save_bundle` fills it in."""

    @model_validator(mode="after")
    def _every_label_has_a_threshold(self) -> Self:
        if missing := set(self.labels) - set(self.thresholds):
            raise ValueError(f"no threshold for {', '.join(sorted(missing))}")
        return self

    def region_of(self, label: str) -> Region | None:
        return self.regions.get(label, self.region)

    def absent_at(self, latitude: float, longitude: float) -> dict[str, Region]:
        """The labels that do not live at this place, each with the region where it does."""
        regions = {label: self.region_of(label) for label in self.labels}
        return {label: r for label, r in regions.items() if r and not r.contains(latitude, longitude)}


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    version: str
    """The name and a digest of everything in the bundle."""

    @property
    def listening_files(self) -> list[str]:
        """All but those that only fine-tuning reads, which are most of a sounds bundle's bytes."""
        return [name for name in self.manifest.sha256 if not name.startswith(TUNING_PREFIX)]

    def check(self) -> Self:
        """Raises unless every file that a listener may need is whole."""
        for name in self.listening_files:
            self.read(name)
        return self

    def read(self, name: str) -> bytes:
        """A file's bytes, checked against the manifest."""
        if name not in self.manifest.sha256:
            raise InputError(f"{self.path}: the bundle lists no file {name}; train it again")
        try:
            data = (self.path / name).read_bytes()
        except OSError as error:
            raise InputError(f"{self.path / name}: {error.strerror}; copy the bundle again") from error
        if hashlib.sha256(data).hexdigest() != self.manifest.sha256[name]:
            raise InputError(f"{self.path / name} is damaged (wrong checksum); copy the bundle again")
        return data

    def arrays(self, name: str) -> dict[str, NDArray[Any]]:
        with np.load(io.BytesIO(self.read(name)), allow_pickle=False) as archive:
            return dict(archive)


def label_key(label: str) -> str:
    """The same for spellings that differ only as `parus_major` does from `Parus major`."""
    return " ".join(label.replace("_", " ").casefold().split())


def shipped(kind: BundleKind) -> Path:
    return Path(__file__).parent / kind


def load_bundle(path: Path, kind: BundleKind) -> Bundle:
    try:
        text = (path / MANIFEST).read_bytes()
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise InputError(f"{path} has bundle format {fields['format']}; upgrade forest-edge to read it")
        manifest = Manifest.model_validate(fields)
    except OSError as error:
        raise InputError(f"{path} is not a model bundle: {MANIFEST}: {error.strerror}") from error
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged: {error}") from error
    if manifest.kind != kind:
        raise InputError(f"{path} is a {manifest.kind} bundle, where a {kind} bundle is needed")
    return Bundle(path, manifest, f"{manifest.name}@{hashlib.sha256(text).hexdigest()[:10]}")


def save_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes | Arrays], card: str) -> Bundle:
    """Write a bundle. A mapping of arrays becomes an `.npz` file."""
    folder.mkdir(parents=True, exist_ok=True)
    contents = {name: data if isinstance(data, bytes) else _npz(data) for name, data in files.items()}
    for name, data in contents.items():
        write_atomically(folder / name, data)
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    text = manifest.model_copy(update={"sha256": digests}).model_dump_json(indent=1)
    write_atomically(folder / CARD, card.encode())
    write_atomically(folder / MANIFEST, f"{text}\n".encode())
    return load_bundle(folder, manifest.kind)


def _npz(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
