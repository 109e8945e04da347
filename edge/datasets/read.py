"""One entry point for every form of dataset."""

import logging
from pathlib import Path

from edge.audio.search import recordings_under
from edge.datasets.annotations import is_annotation, read_annotations
from edge.datasets.clips import Clip
from edge.datasets.folders import read_class_folders
from edge.datasets.manifest import MANIFEST_NAME, read_manifest
from edge.datasets.published import ESC50_COLUMNS, FSC22_COLUMNS, read_esc50, read_fsc22
from edge.datasets.table import has_columns, read_text
from edge.system.errors import InputError

log = logging.getLogger(__name__)

_HEAD_CHARS = 20_000


def read_dataset(path: Path | str) -> list[Clip]:
    """The clips of a manifest, ESC-50, FSC22, Raven or Audacity labels, or a folder per class."""
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise InputError(f"there is no dataset at {path}; give a folder or a manifest CSV")
    clips = _read_folder(path) if path.is_dir() else _read_file(path)
    if not clips:
        raise InputError(f"{path} holds no labelled audio; docs/datasets.md shows the layouts")
    return clips


def _read_file(path: Path) -> list[Clip]:
    text = read_text(path)
    if has_columns(text, ESC50_COLUMNS):
        return read_esc50(path)
    if has_columns(text, FSC22_COLUMNS):
        return read_fsc22(path)
    if is_annotation(text):
        return read_annotations(path, recordings_under(path.parent))
    return read_manifest(path)


def _read_folder(folder: Path) -> list[Clip]:
    for path in folder.iterdir():
        if path.name.casefold() == MANIFEST_NAME:
            return _read_file(path)

    heads = {
        path: _head(path)
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".csv", ".txt") and not path.name.startswith(".") and path.is_file()
    }
    published = [
        path
        for path, head in heads.items()
        if has_columns(head, ESC50_COLUMNS) or has_columns(head, FSC22_COLUMNS)
    ]
    # Taking the names of folders as labels would lose these tables' labels, groups and splits.
    inner = [path for path in heads if path.name.casefold() == MANIFEST_NAME] + published
    if len(inner) > 1:
        raise InputError(f"{folder} holds several datasets; give one, such as {inner[0]}")
    if inner:
        return _read_file(inner[0])

    label_files = [path for path, head in heads.items() if is_annotation(head)]
    if not label_files:
        return read_class_folders(folder)
    recordings = recordings_under(folder)
    clips = [clip for labels in label_files for clip in read_annotations(labels, recordings)]
    if unlabelled := set(recordings) - {clip.path for clip in clips}:
        log.warning("%s: %d recordings have no labels and are left out", folder, len(unlabelled))
    return clips


def _head(path: Path) -> str:
    """Enough of a file to tell what it is. A read-me in another encoding is no error."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_HEAD_CHARS)
