"""Stretches marked in Raven selection tables and Audacity label files."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from edge.audio.files import Recording
from edge.datasets.clips import Clip
from edge.datasets.table import Row, has_columns, read_table, read_text, shows_decimal_comma
from edge.system.errors import InputError

log = logging.getLogger(__name__)

RAVEN_COLUMNS = ("begin_time_s", "end_time_s")
RAVEN_LABELS = (
    "label",
    "scientific_name",
    "species",
    "annotation",
    "class",
    "tags",
    "common_name",
    "species_code",
)
# A point label marks a moment; its clip is this much on either side.
POINT_MARGIN_S = 1.5

_AUDACITY_START = re.compile(r"\s*[\d.,]+\t[\d.,]+(\t|$)", re.MULTILINE)


def is_annotation(text: str) -> bool:
    """Whether the text is a Raven table or Audacity labels."""
    return bool(_AUDACITY_START.match(text)) or has_columns(text, RAVEN_COLUMNS)


def read_annotations(labels: Path, recordings: Sequence[Path]) -> list[Clip]:
    """A clip for each labelled stretch, in one of `recordings`. Each recording is one group."""
    text = read_text(labels)
    rows = _audacity_rows(labels, text) if _AUDACITY_START.match(text) else _raven_rows(labels)
    labelled = [row for row in rows if row.text("label")]
    if len(labelled) < len(rows):
        log.warning("%s: %d stretches have no label", labels, len(rows) - len(labelled))
    by_name = defaultdict(list)
    for row in labelled:
        by_name[_recording_name(row)].append(row)
    clips = [
        clip for name, own in by_name.items() for clip in _clips(own, _recording(labels, name, recordings))
    ]
    if len(clips) < len(labelled):
        log.warning("%s: %d stretches lie after the audio's end", labels, len(labelled) - len(clips))
    return clips


def _audacity_rows(labels: Path, text: str) -> list[Row]:
    lines = [line.split("\t", 2) for line in text.split("\n")]
    decimal_comma = shows_decimal_comma([cell for cells in lines for cell in cells[:2]])
    return [
        Row(
            f"{labels} line {number}",
            dict(zip((*RAVEN_COLUMNS, "label"), cells, strict=False)),
            decimal_comma,
        )
        for number, cells in enumerate(lines, 1)
        if "".join(cells).strip() and cells[0] != "\\"  # a backslash starts a frequency range
    ]


def _raven_rows(labels: Path) -> list[Row]:
    rows = read_table(labels, RAVEN_COLUMNS)
    columns = [name for name in RAVEN_LABELS if any(row.text(name) for row in rows)]
    if rows and not columns:
        raise InputError(f"{labels} has no labels; put them in a column named Species or Label")
    # Raven writes a selection once for each view and channel that shows it.
    selections = {
        (_recording_name(row), *(row.text(name) for name in (*RAVEN_COLUMNS, columns[0]))): row
        for row in rows
    }
    return [replace(row, cells={**row.cells, "label": row.text(columns[0])}) for row in selections.values()]


def _recording_name(row: Row) -> str:
    return PureWindowsPath(row.cells.get("begin_file") or row.cells.get("begin_path", "")).name


def _recording(labels: Path, name: str, recordings: Sequence[Path]) -> Path:
    """The recording that a row names, or else the one that the label file is named after."""
    if name:
        matches = [path for path in recordings if path.name == name]
    else:
        stem = re.sub(r"(?i)(\.table\.\d+)?[._-](selections|labels)$", "", labels.stem)
        stem = re.sub(r"(?i)(\.\w+)?\.selection\.table$", "", stem)
        matches = [path for path in recordings if stem in (path.stem, path.name)] or [
            path for path in recordings if re.fullmatch(rf"{re.escape(stem)}[-_ ]\D+", path.stem)
        ]
    # Recorders started on one schedule give their files the same names.
    matches = [path for path in matches if path.parent == labels.parent] or matches
    if len(matches) != 1:
        raise InputError(
            f"{labels}: {len(matches) or 'no'} recordings match {name or 'its name'}; "
            "keep one recording and its labels in one folder, as site.wav and site.txt"
        )
    return matches[0]


def _clips(rows: Sequence[Row], path: Path) -> Iterator[Clip]:
    """Those that lie in the recording, timed with the gaps that a sound editor does not show."""
    with Recording(path) as recording:
        for row in rows:
            start_s, end_s = (min(recording.true_s(at_s), recording.duration_s) for at_s in _span_s(row))
            if start_s < recording.duration_s:
                extra = {name: row.text(name) for name in row.cells if name not in (*RAVEN_COLUMNS, "label")}
                yield Clip(path, row.text("label"), str(path), start_s=start_s, end_s=end_s, extra=extra)


def _span_s(row: Row) -> tuple[float, float]:
    start_s, end_s = (row.number(column) for column in RAVEN_COLUMNS)
    if not 0 <= start_s <= end_s:
        raise InputError(f"{row.where}: the start must be 0 or more, and not after the end")
    if row.text("file_offset_s"):  # times run on through a sequence of files
        offset_s = row.number("file_offset_s")
        start_s, end_s = offset_s, offset_s + end_s - start_s
    if start_s == end_s:
        return max(start_s - POINT_MARGIN_S, 0.0), end_s + POINT_MARGIN_S
    return start_s, end_s
