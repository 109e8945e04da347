"""A triggered AudioMoth leaves quiet spells out of its file, and writes a marker block for each."""

import re
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

MARKER_FRAMES = 256
# A marker is 32 samples of ±1, the bits of how many blocks of its own size it stands for, then zeros.
_BITS = 32
_SCAN_FRAMES = 2**20
_TRIGGER_COMMENT = re.compile(r"AudioMoth.*(threshold|trigger)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Marker:
    at: int
    """The stored frame where it begins."""
    frames: int
    """The length of time that it stands for."""


def is_triggered(stem: str, comment: str) -> bool:
    return bool(re.search(r"\d{6}T$", stem) or _TRIGGER_COMMENT.search(comment))


def find_markers(file: BinaryIO, data_at: int) -> list[Marker]:
    """In 16-bit mono samples that begin at byte `data_at`."""
    markers: list[Marker] = []
    first = 0
    while True:
        file.seek(data_at + 2 * first)
        data = file.read(2 * (_SCAN_FRAMES + MARKER_FRAMES - 1))
        samples = np.frombuffer(data, "<i2", len(data) // 2)
        if (count := len(samples) - MARKER_FRAMES + 1) <= 0:
            return markers
        starts = np.flatnonzero(np.abs(samples[:count]) == 1)
        for offset in range(1, MARKER_FRAMES):
            starts = starts[np.abs(samples[starts + offset]) == (offset < _BITS)]
        for start in starts.tolist():
            bits = np.packbits(samples[start : start + _BITS] == 1, bitorder="little")
            if blocks := int.from_bytes(bits.tobytes(), "little"):
                markers.append(Marker(first + start, blocks * MARKER_FRAMES))
        first += _SCAN_FRAMES
