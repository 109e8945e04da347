"""FFmpeg's decoders, for compressed formats and damaged files. Importing this costs tens of megabytes."""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np

from edge.audio.samples import Frames

# Containers only: a playlist would have FFmpeg open other files and hosts.
_FORMATS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,flac,matroska,mov,mp3,ogg,tta,w64,wav,wv"
_SETTLING_S = 1.0
_JITTER_S = 0.02
_LONGEST_HOLE_S = 3600


class FfmpegDecoder:
    """The first audio stream, at one rate and channel count even if the file changes them.

    Silence stands in for what cannot be decoded, so that later times stay true; `lost_s` sums it.
    """

    def __init__(self, file: BinaryIO, overruns: bool = False) -> None:
        """`overruns`: read a WAV to the end of the file, whatever its header says. Raises ValueError."""
        self._file = file
        self._options = {"format_whitelist": _FORMATS, **({"ignore_length": "1"} if overruns else {})}
        self.lost_s = 0.0
        with self._open() as container:
            codec = container.streams.audio[0].codec_context if container.streams.audio else None
            if not codec:
                raise ValueError("it holds no sound that can be decoded")
            self.rate_hz: int = codec.sample_rate
            self.channels: int = codec.channels
            self.comment: str = container.metadata.get("comment", "")
            seconds = (container.duration or 0) / av.time_base
            if overruns and codec.bit_rate:
                seconds = 8 * (container.size or 0) / codec.bit_rate
            self.frames = round(seconds * self.rate_hz)
            self.length_is_known = container.duration_estimation_method != "bitrate" and not overruns

    def decode(self, first: int, seek: bool = True) -> Iterator[Frames]:
        """From frame `first` on. Joined files restart their clocks, and can only be read without `seek`."""
        with self._open() as container:
            stream, time_s = container.streams.audio[0], 0.0
            origin_s = float((stream.start_time or 0) * (stream.time_base or 0))
            if sought := seek and first > _SETTLING_S * self.rate_hz:
                target_s = origin_s + first / self.rate_hz - _SETTLING_S
                container.seek(round(target_s * av.time_base))
            position, converter, setup = 0, None, None
            for frame in _decodable_frames(container, stream):
                stamp_s = time_s if frame.time is None else frame.time - origin_s
                if sought:
                    position, sought = round(stamp_s * self.rate_hz), False
                elif _JITTER_S < (hole_s := stamp_s - time_s) < _LONGEST_HOLE_S:
                    end = position + round(hole_s * self.rate_hz)
                    for at in range(max(position, first), end, self.rate_hz):
                        silence = np.zeros((min(end - at, self.rate_hz), self.channels), np.float32)
                        self.lost_s += len(silence) / self.rate_hz
                        yield silence
                    position = end
                time_s = stamp_s + frame.samples / frame.rate
                if converter is None or setup != (frame.format.name, frame.layout.name, frame.rate):
                    setup = (frame.format.name, frame.layout.name, frame.rate)
                    same = frame.layout.nb_channels == self.channels
                    converter = av.AudioResampler("flt", None if same else f"{self.channels}c", self.rate_hz)
                for converted in converter.resample(frame):
                    if position + converted.samples > first:
                        frames = np.asarray(converted.to_ndarray(), np.float32)
                        yield frames.reshape(-1, self.channels)[max(first - position, 0) :]
                    position += converted.samples

    @contextlib.contextmanager
    def _open(self) -> Iterator[av.container.InputContainer]:
        self._file.seek(0)
        try:
            container = av.open(self._file, "r", container_options=self._options)
        except av.FFmpegError as error:
            raise ValueError("its format is not recognised, or its header is damaged") from error
        try:
            with container:
                yield container
        except av.FFmpegError as error:
            raise ValueError(error.strerror) from error


def _decodable_frames(
    container: av.container.InputContainer, stream: av.AudioStream
) -> Iterator[av.AudioFrame]:
    for packet in container.demux(stream):
        with contextlib.suppress(av.FFmpegError):
            yield from stream.decode(packet)
