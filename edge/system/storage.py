"""Writing files so that a power cut leaves the old contents or the new, never half."""

import os
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path`, keeping its permissions: a YAML file may hold a password."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            if path.exists():
                old = path.stat()
                draft.chmod(old.st_mode)
                if os.geteuid() == 0:
                    os.chown(draft, old.st_uid, old.st_gid)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def is_forbidden(folder: Path) -> bool:
    """A wrong owner is a mistake. A card that has turned read-only is not, and is no reason to stop."""
    return not os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_RDONLY
