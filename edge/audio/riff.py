"""What a WAV file holds besides its samples, and whether its header covers them all."""

import os
import re
from dataclasses import dataclass, field
from typing import BinaryIO

_CHUNK_NAME = re.compile(rb"(?!RIFF|RF64)[\w ]{4}")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_KEPT = (b"bext", b"guan", b"ds64")
_MOST_KEPT_BYTES = 65_536
_MOST_CHUNKS = 256
_PADDING_BYTES = 512


@dataclass
class WaveLayout:
    data_at: int = 0
    overruns: bool = False
    """Audio goes on past the end that the header gives, as when a recorder loses power."""
    chunks: dict[bytes, bytes] = field(default_factory=dict)


def wave_layout(file: BinaryIO) -> WaveLayout | None:
    """None for a file that is not a WAV."""
    length = file.seek(0, os.SEEK_END)
    file.seek(0)
    if not re.fullmatch(rb"(RIFF|RF64|BW64)....WAVE", file.read(12), re.DOTALL):
        return None
    layout, at = WaveLayout(), 12
    for _ in range(_MOST_CHUNKS):
        file.seek(at)
        head = file.read(8)
        name, size = head[:4], int.from_bytes(head[4:], "little")
        if name == b"data" and not layout.data_at:
            layout.data_at = at + 8
            if b"ds64" in layout.chunks:
                size = int.from_bytes(layout.chunks[b"ds64"][8:16], "little")
        elif not _CHUNK_NAME.fullmatch(name) or at + 8 + size > length or head.startswith(_TAGS):
            unexplained = length - at > _PADDING_BYTES and not head.startswith(_TAGS)
            layout.overruns = bool(layout.data_at) and unexplained
            break
        elif name in _KEPT:
            layout.chunks[name] = file.read(min(size, _MOST_KEPT_BYTES))
        at = min(at + 8 + size, length)
        # An odd size should be followed by a zero, which some writers leave out.
        file.seek(at)
        at += size % 2 and file.read(1) == b"\0"
    return layout
