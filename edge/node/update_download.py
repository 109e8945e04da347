"""Fetching an offer's files, one chunk at a time."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from edge.mqtt.messages.update import CHUNK_BYTES, Offer, OfferedFile, chunk_topic
from edge.system.errors import InputError
from edge.system.storage import write_atomically


class Download:
    """What is in `parts` is the whole of its progress, so it resumes after a restart.

    A file that is the same in one of the `known` folders is not fetched.
    """

    def __init__(self, offer: Offer, parts: Path, known: Iterable[Path]) -> None:
        self._offer, self._parts = offer, parts
        self._fetched_twice: set[OfferedFile] = set()
        self._held: dict[OfferedFile, int] = {}
        """The bytes that are here, of each file that is not yet whole."""
        parts.mkdir(parents=True, exist_ok=True)
        folders = list(known)
        for name, file in offer.files.items():
            part = parts / file.sha256
            part.touch()
            if source := next((p for p in (part, *(f / name for f in folders)) if _is(p, file)), None):
                part.write_bytes(source.read_bytes())
            else:
                size = part.stat().st_size
                self._held[file] = size - size % CHUNK_BYTES if size < file.size else 0

    @property
    def finished(self) -> bool:
        return not self._held

    @property
    def percent(self) -> int:
        missing = sum(file.size - held for file, held in self._held.items())
        return 100 - -(-100 * missing // max(1, self._offer.size))

    def next_topic(self, prefix: str) -> str:
        file, held = next(iter(self._held.items()))
        return chunk_topic(prefix, file.sha256, held // CHUNK_BYTES)

    def take(self, chunk: bytes) -> None:
        """The message on `next_topic`. Chunks are not synced to the card: the checksum finds any loss."""
        file, held = next(iter(self._held.items()))
        part = self._parts / file.sha256
        if fits := len(chunk) == min(CHUNK_BYTES, file.size - held):
            with part.open("r+b") as stream:
                stream.seek(held)
                stream.write(chunk)
                stream.truncate()
            self._held[file] += len(chunk)
        if fits and self._held[file] < file.size:
            return
        if fits and _is(part, file):
            del self._held[file]
        elif file in self._fetched_twice:
            name = next(name for name, each in self._offer.files.items() if each == file)
            raise InputError(f"{name} arrived damaged twice; send the update again")
        else:
            self._fetched_twice.add(file)
            self._held[file] = 0

    def assemble(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for name, file in self._offer.files.items():
            write_atomically(folder / name, (self._parts / file.sha256).read_bytes())


def _is(path: Path, file: OfferedFile) -> bool:
    with contextlib.suppress(OSError):
        return path.stat().st_size == file.size and OfferedFile.of(path.read_bytes()) == file
    return False
