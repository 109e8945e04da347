"""Finding a large model's files in a folder, or fetching BirdNET 2.4 from its publisher."""

import contextlib
import http.client
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from edge.detectors.species.large.ranges import find_range_model
from edge.system.errors import InputError
from edge.system.progress import Bar
from edge.system.storage import write_atomically

DOWNLOAD = "https://zenodo.org/records/15050749/files/BirdNET_v2.4_tflite.zip"
"""The archive that the makers' own `birdnet` package fetches: 77 MB."""

LICENCE = """\
BirdNET is by the Cornell Lab of Ornithology and Chemnitz University of Technology. Its models are under
CC BY-NC-SA 4.0 (https://creativecommons.org/licenses/by-nc-sa/4.0/): credit them, make no commercial use,
and share what you derive from them on the same terms."""

_MOST_BYTES = 1_000_000_000
_TIMEOUT_S = 60
_CHUNK = 1 << 18


@dataclass(frozen=True)
class ModelFiles:
    model: Path
    labels: Path
    range_model: Path | None
    licence: Path | None


def find_files(source: Path, language: str | None) -> ModelFiles:
    """`source` is a `.tflite` file, or a folder with one somewhere under it."""
    model = source if source.is_file() else _the_model(source)
    folder = model.parent
    beside = _visible(folder, "*")
    others = _visible(folder, "*/*") if source.is_file() else _visible(source, "**/*")
    texts = [path for path in dict.fromkeys(beside + others) if path.suffix.lower() in (".txt", ".csv")]
    if language:
        wanted = language.lower().replace("-", "_")
        labels = [path for path in texts if f"_{path.stem.lower()}".endswith(f"_{wanted}")]
        if not labels:
            offered = ", ".join(sorted(path.stem for path in texts if path.parent.name == "labels"))
            raise InputError(
                f'{folder} has no labels in "{language}"' + f"; choose from {offered}" * bool(offered)
            )
    else:
        names = [f"{model.stem.lower()}_labels", model.stem.lower(), "en_us", "labels"]
        labels = [path for name in names for path in texts if path.stem.lower() == name]
        labels += [path for path in texts if path.stem.lower().endswith("labels")]
        if not labels:
            raise InputError(f"{folder} has no labels file; put it there as {model.stem}_Labels.txt")
    licence = next((path for path in beside if path.stem.upper() in ("LICENSE", "LICENCE")), None)
    return ModelFiles(model, labels[0], find_range_model(folder), licence)


def _visible(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if path.is_file() and not path.name.startswith("."))


def _the_model(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"there is no file or folder {folder}")
    models = [
        path
        for path in _visible(folder, "**/*")
        if path.suffix == ".tflite"
        and not any(word in path.name.lower() for word in ("mdata", "meta", "geomodel"))
    ]
    # BirdNET comes in three precisions, and our calibration was fitted on the full one.
    models = [path for path in models if "FP32" in path.name or path.stem == "audio-model"] or models
    if len(models) != 1:
        advice = f"give one, such as {models[0]}" if models else "give the folder with the .tflite file"
        raise InputError(f"{folder} holds {len(models) or 'no'} acoustic models; {advice}")
    return models[0]


@contextlib.contextmanager
def downloaded(url: str, folder: Path) -> Iterator[Path]:
    """A temporary file in `folder`, since a node's /tmp may be memory."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".download-") as file:
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response:
                expected = int(response.headers.get("Content-Length") or 0)
                with Bar("Downloading", expected or 1) as bar:
                    while (chunk := response.read(_CHUNK)) and file.tell() <= _MOST_BYTES:
                        file.write(chunk)
                        bar.advance(len(chunk))
                file.flush()
            if file.tell() > _MOST_BYTES:
                raise ValueError("it is over 1 GB")
            if file.tell() < expected:
                raise ValueError(f"it broke off after {file.tell()} of {expected} bytes")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise InputError(
                f"{url} could not be downloaded ({getattr(error, 'reason', error)}); "
                "try again, or fetch it elsewhere and give the .zip file"
            ) from error
        yield Path(file.name)


def unpack(archive: Path, folder: Path) -> None:
    """Only models, labels and the licence, by their bare names, so that nothing can land outside `folder`."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = {PurePosixPath(each.filename): each for each in zipped.infolist() if not each.is_dir()}
            wanted = {
                folder / ("labels" if path.parent.name == "labels" else "") / path.name: member
                for path, member in members.items()
                if not path.name.startswith(".")
                and (
                    path.suffix in (".tflite", ".txt", ".csv") or path.stem.upper() in ("LICENSE", "LICENCE")
                )
            }
            size = sum(member.file_size for member in wanted.values())
            folder.mkdir(parents=True, exist_ok=True)
            if size > min(_MOST_BYTES, shutil.disk_usage(folder).free):
                raise InputError(f"the archive holds {size // 10**6} MB, which is too much for {folder}")
            if damaged := zipped.testzip():
                raise zipfile.BadZipFile(f"{damaged} has a wrong checksum")
            for path, member in wanted.items():
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, zipped.read(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"the archive is damaged or is no zip file ({error}); download it again") from error
