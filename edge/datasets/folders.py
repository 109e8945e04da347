"""A folder for each class, optionally inside `train` and `test` folders."""

from pathlib import Path

from edge.audio.search import recordings_under
from edge.datasets.clips import TRAIN, Clip
from edge.datasets.manifest import SPLITS
from edge.system.errors import InputError


def read_class_folders(folder: Path) -> list[Clip]:
    """One clip for each recording, labelled with its folder's name. Each file is its own group."""
    clips = []
    for path in recordings_under(folder):
        parents = path.relative_to(folder).parts[:-1]
        split = TRAIN
        if parents and parents[0].casefold() in SPLITS:
            split, parents = SPLITS[parents[0].casefold()], parents[1:]
        if not parents:
            raise InputError(
                f"{path} has no label; move it into a folder named after its class, "
                "or list it in a manifest.csv"
            )
        clips.append(Clip(path, parents[0], str(path), split))
    return clips
