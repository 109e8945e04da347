"""The folder that a node keeps its outbox and clips in."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from edge.system.errors import InputError


class InUseError(InputError):
    pass


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder, private since clips may hold voices, and keep other nodes out of it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"node.state_dir {folder}: {error.strerror}") from error
    try:
        # A card that has turned read-only is no reason to stop listening; a wrong owner is a mistake.
        if not os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_RDONLY:
            raise InputError(f"node.state_dir {folder}: this user may not write there")
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"another node is using {folder}; give each its own node.state_dir") from None
        yield
    finally:
        os.close(descriptor)
