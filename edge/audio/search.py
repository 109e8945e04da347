"""Finding the recordings in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# The last line cannot be decoded, but is audio all the same, and must be named and not passed over.
SUFFIXES = frozenset(
    {".aif", ".aifc", ".aiff", ".au", ".bwf", ".caf", ".rf64", ".w64", ".wav", ".wave", ".wavex"}
    | {".aac", ".ac3", ".amr", ".ape", ".flac", ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".oga", ".ogg"}
    | {".opus", ".tta", ".wma", ".wv", ".3gp", ".avi", ".mkv", ".mov", ".mp4", ".webm"}
    | {".pcm", ".raw", ".sud", ".w4v", ".wac"}
)
# Files recovered from a damaged card lose their names.
_AUDIO_HEADER = re.compile(rb"(RIFF|RF64)....WAVE|fLaC|OggS|wvpk|ID3[\2-\4]", re.DOTALL)


def files_under(folder: Path, _seen: set[tuple[int, int]] | None = None) -> Iterator[Path]:
    """Files at any depth, in order, and any folder that cannot be listed.

    Linked folders are entered once. Hidden files, such as macOS's `._` twins, are left out.
    """
    seen = set() if _seen is None else _seen
    try:
        status = folder.stat()
        if (status.st_dev, status.st_ino) in seen:
            return
        seen.add((status.st_dev, status.st_ino))
        with os.scandir(folder) as entries:
            found = sorted((entry.name, os.path.isdir(entry)) for entry in entries)  # noqa: PTH112
    except OSError:
        yield folder
        return
    for name, is_folder in found:
        if not name.startswith(".") and name not in (
            "lost+found",
            "$RECYCLE.BIN",
            "System Volume Information",
        ):
            yield from files_under(folder / name, seen) if is_folder else [folder / name]


def may_be_audio(path: Path) -> bool:
    """True also for what cannot be looked into, such as a broken link, so that reading it names it."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        if not path.is_file():
            return path.is_dir() or not path.exists()
        with path.open("rb") as file:
            return bool(_AUDIO_HEADER.match(file.read(12)))
    except OSError:
        return True


def recordings_under(folder: Path) -> list[Path]:
    return list(filter(may_be_audio, files_under(folder)))
