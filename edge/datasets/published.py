"""ESC-50 and FSC22, read from their own metadata tables."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge.audio.search import recordings_under
from edge.datasets.clips import TEST, TRAIN, Clip
from edge.datasets.splits import hold_out
from edge.datasets.table import Row, read_table
from edge.datasets.taxonomy import label_of
from edge.system.errors import InputError

log = logging.getLogger(__name__)

ESC50_COLUMNS = ("filename", "fold", "category", "src_file")
FSC22_COLUMNS = ("source_file_name", "dataset_file_name", "class_name")
ESC50_TEST_FOLD = 5
FSC22_TEST_SHARE = 0.2

_ESC50_CREDIT = {"source": "ESC-50", "credit": "K. J. Piczak", "licence": "CC BY-NC 3.0"}
_FSC22_CREDIT = {
    "source": "FSC22",
    "credit": "M. Bandara and others",
    "licence": "CC0 and CC BY, by its README",
}


def read_esc50(table: Path) -> list[Clip]:
    """ESC-50 with its five folds in `extra["fold"]`; the fifth is `test`."""
    return _with_audio([_esc50_clip(row) for row in read_table(table, ESC50_COLUMNS)], table)


def read_fsc22(table: Path) -> list[Clip]:
    """FSC22, which has no split of its own: about a fifth of each class is `test`, by source."""
    clips = [
        Clip(
            Path(row.text("dataset_file_name")),
            label_of(row.text("class_name")),
            fsc22_source(row.text("source_file_name")),
            extra=_FSC22_CREDIT,
        )
        for row in read_table(table, FSC22_COLUMNS)
    ]
    # Split before looking for the audio, so that a partial download has the same split.
    test = set(hold_out(clips, FSC22_TEST_SHARE, seed=0)[1])
    return _with_audio([replace(c, split=TEST) if c in test else c for c in clips], table)


def fsc22_source(file_name: str) -> str:
    """The recording that an FSC22 clip was cut from.

    Most names start with a Freesound id, which gets ESC-50's spelling so that a recording in both
    sets is one group. The BBC's have a catalogue number. The rest have only a title, and titles
    that differ in a take number alone are taken as one source.
    """
    if freesound := re.match(r"\d{4,7}(?!\d)", file_name):
        return f"fs{freesound[0]}"
    if catalogue := re.search(r"_((?:nhu)?0\d{6,7})(?!\d)", file_name):
        return f"bbc{catalogue[1]}"
    title = file_name.casefold().split(".")[0]
    return "fsc22-" + "-".join(re.findall(r"[a-z]+", title))[:40]


def _esc50_clip(row: Row) -> Clip:
    fold = round(row.number("fold"))
    return Clip(
        Path(row.text("filename")),
        row.text("category"),
        f"fs{row.text('src_file')}",
        TEST if fold == ESC50_TEST_FOLD else TRAIN,
        extra={"fold": str(fold), **_ESC50_CREDIT},
    )


def _with_audio(clips: Sequence[Clip], table: Path) -> list[Clip]:
    """Find each clip's file by its stem, as copies differ in folder names and in audio format.

    Both sets keep the table in a folder beside the audio's, so that is the second place to look.
    """
    folder = table.parent
    for root in (folder, folder.parent):
        files = {path.stem: path for path in recordings_under(root)}
        found = [replace(c, path=files[c.path.stem]) for c in clips if c.path.stem in files]
        if found:
            if len(found) < len(clips):
                log.warning("%s: only %d of its %d files are here", table, len(found), len(clips))
            return found
    raise InputError(f"none of the files in {table} is under {folder.parent}; unpack the audio there")
