"""Recordings, read block by block."""

import mmap
import os
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from edge.audio.conditioner import BLOCK_S, Conditioner, block_frames
from edge.audio.samples import Frames, Samples
from edge.audio.source import CHUNK_S
from edge.system.errors import InputError

MIN_RATE_HZ = 4_000
MAX_RATE_HZ = 768_000
SUFFIXES = frozenset(
    {".aif", ".aifc", ".aiff", ".au", ".bwf", ".caf", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".rf64"}
    | {".w64", ".wav", ".wave", ".wavex"}
)

_AUDIOMOTH_COMMENT = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(\.\d+)? (\d\d/\d\d/\d{4}) \(UTC(?:([+-])(\d+)(?::(\d+))?)?\)"
)
# libsndfile reads a cut-off file without complaint, and only notes the shortfall in its log.
_SHORTFALL = re.compile(
    r"(data|SSND) : \d+ \(should be|lacks an end-of-stream bit|frame count .* does not match"
)


class _Forward(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """soundfile seeks after every read if it can, which puts a click in each block of an MP3."""
        return False


def _with_open_ended_data(path: Path) -> mmap.mmap:
    """A recorder that loses power leaves a WAV header that claims no audio. The file is not changed."""
    with path.open("rb") as file:
        view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    if (size_at := view.find(b"data\0\0\0\0", 0, 65_536) + 4) >= 4:
        view[size_at : size_at + 4] = min(len(view) - size_at - 4, 2**32 - 2).to_bytes(4, "little")
    return view


class Recording:
    """An open audio file. `damage` says what is wrong with it, once `blocks` has been read through."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                if not file.read(1):
                    raise InputError(f"{path}: the file is empty")
            self._file = _Forward(os.fsencode(path))
            unfinished = self._file.format in ("WAV", "WAVEX") and not self._file.frames
            if unfinished:
                self._file.close()
                self._file = _Forward(_with_open_ended_data(path))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"{path}: {error.error_string} WAV, FLAC, Ogg, Opus, MP3 and AIFF can be read."
            ) from error
        self.rate_hz: int = self._file.samplerate
        self.channels: int = self._file.channels
        if not MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ:
            self._file.close()
            raise InputError(f"{path}: {self.rate_hz} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
        self.damage = "it is cut off" if unfinished or _SHORTFALL.search(self._file.extra_info) else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def started(self) -> datetime | None:
        """When an AudioMoth says that it began this recording."""
        match = _AUDIOMOTH_COMMENT.search(self._file.comment)
        if not match:
            return None
        clock, fraction, date, sign, hours, minutes = match.groups()
        zone = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
        try:
            local = datetime.strptime(f"{date} {clock}", "%d/%m/%Y %H:%M:%S").replace(tzinfo=UTC)
        except ValueError:
            return None
        # One whose clock was never set counts from 1970, which dates nothing.
        return local - zone + timedelta(seconds=float(fraction or 0)) if 2000 < local.year < 2100 else None

    @property
    def duration_s(self) -> float:
        return float(self._file.frames / self.rate_hz)

    def blocks(
        self, start_s: float = 0, end_s: float | None = None, block_s: float = CHUNK_S
    ) -> Iterator[Frames]:
        size, read = round(block_s / BLOCK_S) * block_frames(self.rate_hz), 0
        wanted = sys.maxsize if end_s is None else max(0, round((end_s - start_s) * self.rate_hz))
        try:
            if start_s:
                self._file.seek(min(round(start_s * self.rate_hz), self._file.frames))
            while len(frames := self._read(min(size, wanted - read))):
                read += len(frames)
                yield frames
        except soundfile.LibsndfileError as error:
            self.damage = f"it is cut off or damaged ({error.error_string})"
        if not read:
            self.damage = "it holds no audio"
        elif not start_s and end_s is None and read < 0.95 * self._file.frames:
            self.damage = self.damage or "it is cut off"

    def _read(self, count: int) -> Frames:
        # Recorders write 16 bits, which numpy converts several times faster than libsndfile does.
        raw = self._file.subtype == "PCM_16"
        frames: Frames = self._file.read(count, dtype="int16" if raw else "float32", always_2d=True)
        if raw:
            frames = frames.astype(np.float32)
            frames *= 2**-15
        return frames


def load(path: Path, start_s: float = 0, end_s: float | None = None) -> Samples:
    """A recording or a part of it, as the listeners would hear it."""
    with Recording(path) as recording:
        conditioner = Conditioner(recording.rate_hz)
        blocks = [block for frames in recording.blocks(start_s, end_s) for block in conditioner.push(frames)]
    blocks += conditioner.flush()
    if not blocks:
        raise InputError(f"{path}: {recording.damage}")
    return np.concatenate(blocks)


def recordings_under(folder: Path) -> list[Path]:
    """Audio files at any depth, in order. Hidden ones, such as macOS's `._` twins, are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )
