"""The folder that a node keeps its outbox and clips in."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from edge.system.errors import InputError
from edge.system.storage import is_forbidden


class StateDirError(InputError):
    pass


class InUseError(StateDirError):
    pass


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder, private since clips may hold voices, and keep other nodes out of it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            cause = "this is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise StateDirError(f"node.state_dir {folder}: {cause}") from error
        descriptor = None
    if descriptor is None:
        yield  # The card is too full even for a folder. Alerts go out from memory.
        return
    try:
        if is_forbidden(folder):
            raise StateDirError(f"node.state_dir {folder}: this user may not write there")
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"another node is using {folder}; give each its own node.state_dir") from None
        yield
    finally:
        os.close(descriptor)
