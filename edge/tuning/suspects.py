"""The surest alerts in the recordings, as clips to listen to and a sheet to answer in."""

import csv
import io
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
import soundfile

from edge.audio.files import load
from edge.audio.samples import RATE_HZ
from edge.datasets.table import read_table
from edge.evaluation.thresholds import Timeline
from edge.system.csv_cells import safe_cell
from edge.system.errors import InputError
from edge.system.storage import write_atomically
from edge.tuning.targets import TunedLabel
from edge.tuning.verdicts import is_real

log = logging.getLogger(__name__)

SHEET = "suspects.csv"
CLIPS = "suspects"
_COLUMNS = ("listen_to", "real", "label", "confidence", "recording", "at_s")
_BEFORE_S, _CLIP_S = 3, 10


@dataclass(frozen=True)
class Suspect:
    label: str
    recording: Path
    at_s: int
    confidence: float
    real: bool | None = None
    """The answer of whoever listened."""

    @property
    def clip(self) -> Path:
        """From the output folder. The checksum tells recorders' files of the same name apart."""
        name = re.sub(r"[^\w-]+", "_", f"{self.label}-{self.recording.stem[:60]}")
        return Path(CLIPS, f"{name}-{self.at_s}s-{crc32(bytes(self.recording)):08x}.wav")


def surest_suspects(timeline: Timeline, target: TunedLabel) -> list[Suspect]:
    """Every alert at the usual threshold, then the near misses; the surest first."""
    usual = min(target.rule.threshold, target.default)
    near_misses = [incident for incident in timeline.incidents(target.lowest) if incident.confidence < usual]
    suspects = []
    for incident in sorted(timeline.incidents(usual) + near_misses, key=lambda each: -each.confidence):
        recording, at_s = timeline.place(incident.peak)
        suspects.append(Suspect(target.label, recording, int(at_s), incident.confidence))
    return suspects


def read_answers(folder: Path) -> list[Suspect]:
    """The rows of an earlier sheet that someone has answered."""
    if not (folder / SHEET).exists():
        return []
    answers = []
    for row in read_table(folder / SHEET, _COLUMNS[1:]):
        if (real := is_real(row, "real")) is not None:
            label, recording = row.text("label").removeprefix("'"), Path(row.cells["recording"])
            at_s, confidence = round(row.number("at_s")), row.number("confidence")
            answers.append(Suspect(label, recording, at_s, confidence, real))
    return answers


def write_sheet(folder: Path, suspects: Sequence[Suspect]) -> None:
    """Write the sheet, and the clips that are still to be answered."""
    (folder / CLIPS).mkdir(parents=True, exist_ok=True)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for each in suspects:
        answer = {True: "yes", False: "no", None: ""}[each.real]
        label = safe_cell(each.label)
        writer.writerow([each.clip, answer, label, f"{each.confidence:.4f}", each.recording, each.at_s])
        if each.real is None:
            try:
                _write_clip(folder, each)
            except InputError:
                log.warning("no clip could be cut from %s; listen to it at %d s", each.recording, each.at_s)
    try:
        write_atomically(folder / SHEET, text.getvalue().encode("utf-8-sig", "replace"))
    except PermissionError as error:
        raise InputError(f"cannot write {folder / SHEET}; close it in your spreadsheet first") from error


def _write_clip(folder: Path, suspect: Suspect) -> None:
    start_s = max(suspect.at_s - _BEFORE_S, 0)
    audio = load(suspect.recording, start_s, start_s + _CLIP_S)
    # Far sounds in field recordings are too faint for a laptop's speaker.
    soundfile.write(folder / suspect.clip, 0.7 * audio / (np.abs(audio).max() or 1), RATE_HZ)
