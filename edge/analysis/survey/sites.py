"""Which site each recording is from, by its folder and its name."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from edge.audio.timestamps import name_prefix

# Song Meters keep their files in "Data", and AudioMoths can make a folder for each day.
_NO_SITE = re.compile(r"data\d?|20\d\d([-_.]?[01]\d[-_.]?[0-3]\d|[-_.][01]\d)(?!\d)[-_T\d]*", re.IGNORECASE)


def sites_of(files: Sequence[str]) -> dict[str, str]:
    """The folder, from where the files' paths part. Recorders that share a folder are told apart by name."""
    parents = {file: os.path.dirname(os.path.abspath(file)) for file in files}  # noqa: PTH100, PTH120
    folders = {
        parent: [part for part in Path(parent).parts if not _NO_SITE.fullmatch(part)]
        for parent in set(parents.values())
    }
    shared = len(Path(os.path.commonpath([Path(*parts) for parts in folders.values()])).parts)
    names = {parent: "/".join(parts[shared:] or parts[-1:]) for parent, parts in folders.items()}
    prefixes = {file: name_prefix(Path(file).stem) for file in files}
    recorders: defaultdict[str, set[str]] = defaultdict(set)
    for file, parent in parents.items():
        recorders[names[parent]] |= {prefixes[file]} - {""}

    def site(file: str) -> str:
        folder = names[parents[file]]
        if not prefixes[file] or len(recorders[folder]) == 1:
            return folder
        return prefixes[file] if len(recorders) == 1 else f"{folder}/{prefixes[file]}"

    return {file: site(file) for file in files}
