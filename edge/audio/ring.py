"""A preallocated ring of audio blocks in shared memory, with one writer and one reader."""

import os

SLOTS = 16
SAMPLE_BYTES = 4

_HEADER_BYTES = 8


class Ring:
    """Block `n` lives in slot `n % SLOTS`. The writer never waits; a slow reader loses old blocks.

    `descriptor` is a memfd that both processes hold. Its header is the block last begun.
    """

    def __init__(self, descriptor: int, block_bytes: int) -> None:
        os.posix_fallocate(descriptor, 0, _HEADER_BYTES + SLOTS * block_bytes)
        self._descriptor, self._block_bytes = descriptor, block_bytes

    def write(self, index: int, block: bytes) -> None:
        os.pwrite(self._descriptor, index.to_bytes(_HEADER_BYTES), 0)
        os.pwrite(self._descriptor, block, self._offset(index))

    def read(self, index: int) -> bytes | None:
        """A copy of a block that the writer has finished, or None if it has since been overwritten."""
        block = os.pread(self._descriptor, self._block_bytes, self._offset(index))
        begun = int.from_bytes(os.pread(self._descriptor, _HEADER_BYTES, 0))
        return block if begun - index < SLOTS else None

    def _offset(self, index: int) -> int:
        return _HEADER_BYTES + index % SLOTS * self._block_bytes
