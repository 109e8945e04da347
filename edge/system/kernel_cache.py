"""numba's cache of compiled kernels. numba runs whatever it finds there, and raises if it cannot write."""

import contextlib
import json
import os
import pickletools
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from edge.system.board import disk_free_mb
from edge.system.storage import write_atomically

_VARIABLE = "NUMBA_CACHE_DIR"
_PACKAGE = Path(__file__).parents[1]
_ROOM_MB = 20

_in_use: list[Path] = []


@contextlib.contextmanager
def made_safe() -> Iterator[None]:
    """For before numba is imported. Damaged files go, and a full or read-only cache is copied to memory."""
    folder = _folder()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    sound, damaged = _sorted_by_state(folder)
    with contextlib.ExitStack() as cleanup:
        try:
            for file in damaged:
                file.unlink(missing_ok=True)
            usable = os.access(folder, os.W_OK) and (disk_free_mb(folder) or 0) >= _ROOM_MB
        except OSError:
            usable = False
        if usable:
            _in_use.append(folder)
            cleanup.callback(seal)
        else:
            copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
            for file in sound if folder != _PACKAGE else ():
                (copy / file.parent.name).mkdir(exist_ok=True)
                shutil.copyfile(file, copy / file.parent.name / file.name)
            folder = copy
        if folder != _PACKAGE:
            os.environ[_VARIABLE] = str(folder)
        yield


def seal() -> None:
    """Record the files' checksums, once every kernel is compiled. Later calls do nothing."""
    while _in_use:
        folder = _in_use.pop()
        with contextlib.suppress(OSError):
            checksums = {
                str(file.relative_to(folder)): zlib.crc32(file.read_bytes()) for file in _files(folder)
            }
            if checksums != _recorded(folder):
                _record_of(folder).parent.mkdir(exist_ok=True)
                write_atomically(_record_of(folder), json.dumps(checksums).encode())


def _folder() -> Path:
    if chosen := os.environ.get(_VARIABLE):
        return Path(chosen)
    if os.access(_PACKAGE, os.W_OK):
        return _PACKAGE
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "forest-edge/kernels"


def _files(folder: Path) -> list[Path]:
    return list(folder.glob("**/*.nb[ic]"))


def _record_of(folder: Path) -> Path:
    return folder / ("__pycache__" if folder == _PACKAGE else "") / "kernels.json"


def _recorded(folder: Path) -> dict[str, int] | None:
    """None if the record itself is damaged."""
    try:
        return dict(json.loads(_record_of(folder).read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError):
        return None


def _sorted_by_state(folder: Path) -> tuple[list[Path], list[Path]]:
    recorded = _recorded(folder)
    sound: list[Path] = []
    damaged: list[Path] = []
    for file in _files(folder):
        is_sound = recorded is not None and _is_sound(file, recorded.get(str(file.relative_to(folder))))
        (sound if is_sound else damaged).append(file)
    return sound, damaged


def _is_sound(file: Path, checksum: int | None) -> bool:
    try:
        content = file.read_bytes()
        if checksum is not None:
            return zlib.crc32(content) == checksum
        # Written since the last seal, perhaps just before a power cut: it must at least be whole pickles.
        with file.open("rb") as stream:
            while stream.tell() < max(len(content), 1):
                for _ in pickletools.genops(stream):
                    pass
    except (OSError, ValueError, MemoryError):
        return False
    return True
