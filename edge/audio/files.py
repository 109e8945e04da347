"""Recordings, read block by block."""

import os
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from edge.audio.conditioner import Conditioner, block_frames
from edge.audio.samples import Frames, Samples
from edge.errors import InputError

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
_SHORTFALL = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)|lacks an end-of-stream bit", re.M)


class Recording:
    """An open audio file. `damage` says what is wrong with it, once `blocks` has been read through."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                if not file.read(1):
                    raise InputError(f"{path}: the file is empty")
            self._file = soundfile.SoundFile(os.fsencode(path))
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
        self.damage = "it is cut off" if _SHORTFALL.search(self._file.extra_info) else None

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
        return local - zone + timedelta(seconds=float(fraction or 0))

    @property
    def duration_s(self) -> float:
        return float(self._file.frames / self.rate_hz)

    def blocks(self, start_s: float = 0, end_s: float | None = None) -> Iterator[Frames]:
        size, any_audio = block_frames(self.rate_hz), False
        left = sys.maxsize if end_s is None else max(0, round((end_s - start_s) * self.rate_hz))
        try:
            if start_s:
                self._file.seek(min(round(start_s * self.rate_hz), self._file.frames))
            while len(frames := self._file.read(min(size, left), dtype="float32", always_2d=True)):
                any_audio = True
                left -= len(frames)
                yield frames
        except soundfile.LibsndfileError as error:
            self.damage = f"it is cut off or damaged ({error.error_string})"
        if not any_audio:
            self.damage = "it holds no audio"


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
