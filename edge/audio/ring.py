"""A preallocated ring of audio blocks in shared memory, with one writer and one reader."""

import mmap
import os
import struct

SLOTS = 32
SAMPLE_BYTES = 4

_BEGUN = struct.Struct("Q")
_HEADER_BYTES = 64


class Ring:
    """Block `n` lives in slot `n % SLOTS`. The writer never waits; a slow reader loses old blocks."""

    def __init__(self, descriptor: int, block_bytes: int) -> None:
        size = _HEADER_BYTES + SLOTS * block_bytes
        os.ftruncate(descriptor, size)
        self._memory = mmap.mmap(descriptor, size)
        self._block_bytes = block_bytes

    def write(self, index: int, block: bytes) -> None:
        _BEGUN.pack_into(self._memory, 0, index)
        self._memory[self._slot(index)] = block

    def read(self, index: int) -> bytes | None:
        """A copy of a block that the writer has finished, or None if it has since been overwritten."""
        block = self._memory[self._slot(index)]
        # One slot of margin covers a writer that is part of the way into its next block.
        return block if _BEGUN.unpack_from(self._memory)[0] - index < SLOTS - 1 else None

    def close(self) -> None:
        self._memory.close()

    def _slot(self, index: int) -> slice:
        start = _HEADER_BYTES + index % SLOTS * self._block_bytes
        return slice(start, start + self._block_bytes)
