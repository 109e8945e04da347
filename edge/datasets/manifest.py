"""The manifest: a CSV file with a `path` and a `label` for each clip."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from edge.datasets.clips import TEST, TRAIN, Clip
from edge.datasets.table import Row, column_name, read_table
from edge.system.errors import InputError

log = logging.getLogger(__name__)

MANIFEST_NAME = "manifest.csv"
COLUMNS = ("path", "label", "group", "split", "start_s", "end_s")
ALIASES = {
    **dict.fromkeys(("file_path", "filepath", "file", "filename", "file_name"), "path"),
    **dict.fromkeys(("class", "class_name", "category", "scientific_name", "species"), "label"),
    **dict.fromkeys(("start", "start_time", "start_time_s", "start_seconds"), "start_s"),
    **dict.fromkeys(("end", "end_time", "end_time_s", "end_seconds"), "end_s"),
    "license": "licence",
}
# Training carves its own validation set out of `train`, by group.
SPLITS = {
    **dict.fromkeys(("train", "training", "val", "valid", "validation"), TRAIN),
    **dict.fromkeys(("test", "testing"), TEST),
}


def read_manifest(manifest: Path) -> list[Clip]:
    """The manifest's clips. Rows with no path, such as verdicts without a clip, are left out.

    Where labels are lists, with `;` between the names, an empty one marks a clip that nobody labelled.
    """
    rows = read_table(manifest, ("path", "label"), ALIASES)
    listed = [row for row in rows if row.text("path")]
    if len(listed) < len(rows):
        log.warning("%s: %d rows name no file and are left out", manifest, len(rows) - len(listed))
    labels = _usual_spellings(row.text("label") for row in listed)
    groups = _usual_spellings(row.text("group") for row in listed)
    has_lists = any(";" in label for label in labels)
    clips = []
    for row in listed:
        if not row.text("label") and not has_lists:
            raise InputError(f"{row.where} has no label; fill it in or delete the row")
        path = locate(row, "path", manifest.parent)
        start_s, end_s = _span_s(row)
        clips.append(
            Clip(
                path,
                label=labels[row.text("label")],
                group=groups[row.text("group")] or str(path),
                split=_split(row),
                start_s=start_s,
                end_s=end_s,
                extra={name: row.text(name) for name in row.cells if name not in COLUMNS},
            )
        )
    return clips


def locate(row: Row, column: str, folder: Path) -> Path:
    """The file that a cell names, whichever system's slashes and accents it was written with."""
    written = row.cells[column]
    slashed = written.replace("\\", "/")
    for spelling in (written, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))):
        try:
            if (folder / spelling).is_file():
                return (folder / spelling).absolute()
        except OSError as error:
            raise InputError(f"{row.where}: cannot open {column}: {error.strerror}") from None
    raise InputError(f'{row.where}: there is no file "{written}"; paths start from {folder}')


def _usual_spellings(values: Iterable[str]) -> dict[str, str]:
    """Each value's commonest spelling, so that one "Chainsaw." does not become a class."""
    usual: dict[str, str] = {}
    return {
        value: usual.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        for value, _ in Counter(values).most_common()
    }


def _split(row: Row) -> str:
    written = row.text("split")
    split = SPLITS.get(column_name(written)) if written else TRAIN
    if split is None:
        raise InputError(f'{row.where}: split is "{written}"; write train or test')
    return split


def _span_s(row: Row) -> tuple[float, float | None]:
    start_s, end_s = _offset_s(row, "start_s") or 0.0, _offset_s(row, "end_s")
    if start_s < 0 or (end_s is not None and end_s <= start_s):
        raise InputError(f"{row.where}: start_s must be 0 or more, and end_s greater than start_s")
    return start_s, end_s


def _offset_s(row: Row, column: str) -> float | None:
    """A date in a column such as `start` says when the file was recorded, and marks no place in it."""
    written = row.text(column)
    return row.number(column) if written and not re.match(r"\d{4}-\d\d-\d\d", written) else None
