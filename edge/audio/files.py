"""Recordings, read block by block."""

import contextlib
import functools
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import soundfile

from edge.audio.conditioner import BLOCK_S, Conditioner, block_frames
from edge.audio.riff import wave_layout
from edge.audio.samples import Frames, Samples
from edge.audio.source import CHUNK_S
from edge.audio.timestamps import start_stamp
from edge.audio.triggered import MARKER_FRAMES, Marker, find_markers, is_triggered
from edge.system.errors import InputError

if TYPE_CHECKING:
    from edge.audio.ffmpeg import FfmpegDecoder

MIN_RATE_HZ = 4_000
MAX_RATE_HZ = 768_000
MAX_SAMPLES_A_SECOND = 64 * 192_000

# What libsndfile reads exactly and fast. It guesses an MP3's length, and drops the rest.
_PLAIN = re.compile(rb"RIF[FX]|RF64|riff|FORM|fLaC|OggS|caff|\.snd|NIST")
# libsndfile reads a cut-off file without complaint, and only notes the shortfall in its log.
_SHORTFALL = re.compile(
    r"(data|SSND) : \d+ \(should be|lacks an end-of-stream bit|frame count .* does not match"
)
_MOST_TRAILING_BYTES = 4096
_LEAST_LOSS_S = 0.1


class _Forward(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """soundfile seeks after every read if it can, which restarts a lossy decoder."""
        return False


def check_shape(rate_hz: int, channels: int) -> None:
    """Raises ValueError for audio that the pipeline cannot take."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise ValueError(f"{rate_hz} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
    if not 0 < rate_hz * channels <= MAX_SAMPLES_A_SECOND:
        most = MAX_SAMPLES_A_SECOND // rate_hz
        raise ValueError(f"it claims {channels} channels, and at {rate_hz} Hz 1 to {most} can be read")


class Recording:
    """An open audio file. Times count from its start, and include what a triggered recorder left out.

    Once its blocks have been read through, `damage` says what is wrong with it, and `partial` whether
    some of the audio that it holds could not be read.
    """

    def __init__(self, path: Path, zone: tzinfo | None = None) -> None:
        """`zone` is that of a start time which names none."""
        self.path, self._zone = path, zone
        self.damage: str | None = None
        self.partial = False
        with contextlib.ExitStack() as stack:
            try:
                self._open(stack)
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from error
            except ValueError as error:
                raise InputError(f"{path}: {error}") from error
            self._stack = stack.pop_all()

    def _open(self, stack: contextlib.ExitStack) -> None:
        status = self.path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is a pipe, a device or a folder, and not a file")
        if not status.st_size:
            raise ValueError("the file is empty")
        self._bytes = status.st_size
        self._file = stack.enter_context(self.path.open("rb"))
        plain = _PLAIN.match(self._file.read(4))
        if not plain and self.path.suffix.lower() in (".raw", ".pcm"):
            raise ValueError("raw samples have no header to give their rate; convert them to WAV")
        self._wave = wave_layout(self._file)
        overruns = bool(self._wave and self._wave.overruns)
        self._sndfile, self._comment = None, ""
        if plain:
            self._raw = stack.enter_context(self.path.open("rb", buffering=0))
            with contextlib.suppress(soundfile.LibsndfileError):
                # libsndfile closes the descriptor that it is given, even when it fails.
                self._sndfile = stack.enter_context(_Forward(os.dup(self._raw.fileno())))
        if self._sndfile is not None and not overruns and 0 < self._sndfile.frames < sys.maxsize:
            self.rate_hz: int = self._sndfile.samplerate
            self.channels: int = self._sndfile.channels
            self._frames, self._comment = self._sndfile.frames, self._sndfile.comment
            self.damage = "it is cut off" if _SHORTFALL.search(self._sndfile.extra_info) else None
        else:
            self._sndfile = None
            self.rate_hz, self.channels = self._ffmpeg.rate_hz, self._ffmpeg.channels
            self._frames, self._comment = self._ffmpeg.frames, self._ffmpeg.comment
        check_shape(self.rate_hz, self.channels)
        if self._wave and overruns:
            self.damage = "its header stops short of its audio, so it was read to the end of the file"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @functools.cached_property
    def stamp(self) -> datetime | None:
        """The start by the recorder's own clock: naive if the file names no zone."""
        return start_stamp(
            self.path.stem, self._comment, self._wave.chunks if self._wave else {}, self.rate_hz
        )

    @property
    def started(self) -> datetime | None:
        return in_utc(self.stamp, self._zone)

    @functools.cached_property
    def markers(self) -> list[Marker]:
        if self._wave and self.channels == 1 and is_triggered(self.path.stem, self._comment):
            with self.path.open("rb") as file:
                return find_markers(file, self._wave.data_at)
        return []

    @property
    def duration_s(self) -> float:
        """By the header, which for an MP3 may be a guess."""
        return float(self._frames + sum(each.frames - MARKER_FRAMES for each in self.markers)) / self.rate_hz

    def true_s(self, stored_s: float) -> float:
        """The time of what a sound editor, which knows nothing of gaps, shows at `stored_s`."""
        passed = (each for each in self.markers if each.at < stored_s * self.rate_hz)
        return stored_s + sum(each.frames - MARKER_FRAMES for each in passed) / self.rate_hz

    def blocks(
        self, start_s: float = 0, end_s: float | None = None, block_s: float = CHUNK_S
    ) -> Iterator[Frames]:
        """With any gaps closed up."""
        return (frames for _, frames in self.blocks_after_gaps(start_s, end_s, block_s))

    def blocks_after_gaps(
        self, start_s: float = 0, end_s: float | None = None, block_s: float = CHUNK_S
    ) -> Iterator[tuple[float, Frames]]:
        """Each block comes with the seconds that were left out just before it."""
        size = round(block_s / BLOCK_S) * block_frames(self.rate_hz)
        reached = first = round(start_s * self.rate_hz)
        last = sys.maxsize if end_s is None else first + round((end_s - start_s) * self.rate_hz)
        try:
            for start, end, left_out in self._stretches():
                start, end = max(start + left_out, first), min(end + left_out, last)
                if start < end:
                    for frames in _in_blocks(self._decode(start - left_out, size), size, end - start):
                        yield (start - reached) / self.rate_hz, frames
                        reached = start = start + len(frames)
        except (OSError, ValueError) as error:
            self.damage, self.partial = f"it is damaged ({getattr(error, 'strerror', error)})", True
        if reached == first:
            self.damage = self.damage if self.partial else "it holds no audio"
        elif "_ffmpeg" in vars(self) and self._ffmpeg.lost_s > _LEAST_LOSS_S:
            self.damage, self.partial = "parts of it are damaged, and could not be decoded", True

    def _stretches(self) -> Iterator[tuple[int, int, int]]:
        """The stored frames between markers, and how many were left out before them."""
        start = left_out = 0
        for marker in self.markers:
            yield start, marker.at, left_out
            start, left_out = marker.at + MARKER_FRAMES, left_out + marker.frames - MARKER_FRAMES
        yield start, sys.maxsize, left_out

    @functools.cached_property
    def _ffmpeg(self) -> "FfmpegDecoder":
        from edge.audio.ffmpeg import FfmpegDecoder

        return FfmpegDecoder(self._file, bool(self._wave and self._wave.overruns))

    def _decode(self, at: int, size: int) -> Iterator[Frames]:
        if self._sndfile is None:
            for frames in self._ffmpeg.decode(at):
                at += len(frames)
                yield frames
            if self._ffmpeg.length_is_known and at < 0.95 * self._frames - self.rate_hz / 4:
                self.damage = "it is cut off"
            return
        if at > self._frames and not self._wave:
            yield from self._decode_rest(at)
            return
        with contextlib.suppress(soundfile.LibsndfileError):
            if at or self._sndfile.tell():
                self._sndfile.seek(min(at, self._frames))
            while len(frames := self._read_plain(size)):
                at += len(frames)
                yield frames
        if not self._wave and self._bytes - self._raw.tell() > _MOST_TRAILING_BYTES:
            yield from self._decode_rest(at)
        elif at < self._frames:
            self.damage = "it is cut off"

    def _decode_rest(self, at: int) -> Iterator[Frames]:
        """libsndfile stops at damage, and where a second file is joined on. FFmpeg reads past both."""
        self._ffmpeg.rate_hz, self._ffmpeg.channels = self.rate_hz, self.channels
        found = 0
        for frames in self._ffmpeg.decode(at, seek=False):
            found += len(frames)
            yield frames
        if (
            at <= self._frames
            and found < _LEAST_LOSS_S * self.rate_hz
            and self._raw.tell() < 0.9 * self._bytes
        ):
            self.damage, self.partial = "its end could not be read", True

    def _read_plain(self, count: int) -> Frames:
        assert self._sndfile is not None
        # Recorders write 16 bits, which numpy converts several times faster than libsndfile does.
        raw = self._sndfile.subtype == "PCM_16"
        frames: Frames = self._sndfile.read(count, dtype="int16" if raw else "float32", always_2d=True)
        if raw:
            frames = frames.astype(np.float32)
            frames *= 2**-15
        return frames


def _in_blocks(pieces: Iterable[Frames], size: int, wanted: int) -> Iterator[Frames]:
    """The first `wanted` frames, `size` at a time."""
    held: list[Frames] = []
    count = 0
    for piece in pieces:
        held.append(piece[:wanted])
        count, wanted = count + len(held[-1]), wanted - len(held[-1])
        while count >= size:
            frames = held[0] if len(held) == 1 else np.concatenate(held)
            yield frames[:size]
            count -= size
            held = [frames[size:]] if count else []
        if not wanted:
            break
    if count:
        yield np.concatenate(held)


def in_utc(stamp: datetime | None, zone: tzinfo | None) -> datetime | None:
    """`zone` is for a naive stamp, which without one is no moment at all."""
    if stamp is None or not (stamp.tzinfo or zone):
        return None
    return stamp.replace(tzinfo=stamp.tzinfo or zone).astimezone(UTC)


def load(path: Path, start_s: float = 0, end_s: float | None = None) -> Samples:
    """A recording or a part of it, as the listeners would hear it."""
    with Recording(path) as recording:
        conditioner = Conditioner(recording.rate_hz)
        blocks = [block for frames in recording.blocks(start_s, end_s) for block in conditioner.push(frames)]
    blocks += conditioner.flush()
    if not blocks:
        raise InputError(f"{path}: {recording.damage}")
    return np.concatenate(blocks)
