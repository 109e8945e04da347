"""What `analyze` prints: every phase as JSON lines, a row for each incident, or a box for each bout."""

import csv
import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from edge.analysis.results import FileResult
from edge.audio.samples import RATE_HZ
from edge.mqtt.messages.fields import iso
from edge.pipeline.alert_fields import heard_at, measured_fields
from edge.pipeline.incidents import Detection
from edge.system.csv_cells import one_line, safe_cell

_CSV_COLUMNS = (
    *("file", "start_s", "end_s", "time", "kind", "label"),
    *("common_name", "confidence", "count", "hmm_score"),
)
_RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Kind", "Annotation", "Common Name", "Confidence"),
)


class OutputFormat(Protocol):
    @property
    def header(self) -> str | None: ...

    def lines(self, result: FileResult) -> Iterator[str]: ...


def csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(safe_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n")


def _level(possible: bool) -> str:
    return "possible " * possible


class AlertLines:
    header = None

    def __init__(self, node: str | None) -> None:
        self._node = node

    def lines(self, result: FileResult) -> Iterator[str]:
        return (json.dumps(self._alert(result, detection)) for detection in result.phases)

    def _alert(self, result: FileResult, detection: Detection) -> dict[str, Any]:
        incident = json.dumps([result.file, detection.label, detection.began]) + _level(detection.possible)
        at = heard_at(detection)
        moment = result.time_at(at / RATE_HZ)
        return {
            "v": 1,
            "id": _digest(f"{incident} {detection.phase} {detection.end} {detection.count}"),
            "node": self._node,
            "kind": result.plan.kind_of(detection.label),
            "incident": _digest(incident),
            "time": moment and iso(moment),
            "clock": "synced" if moment else "unsynced",
            "common_name": result.common_name(detection.label),
            **measured_fields(detection),
            "onsets_ms": [round(1000 * (onset - at) / RATE_HZ, 1) for onset in detection.onsets] or None,
            "file": result.file,
            "start_s": result.seconds_at(detection.start),
            "end_s": result.seconds_at(detection.end),
        }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class IncidentTable:
    header = f"{'start':>9}  {'end':>9}  {'conf':>4}  {'kind':<8}  {'label':<48}  file"

    def lines(self, result: FileResult) -> Iterator[str]:
        for each in result.detections:
            name = _level(each.possible) + each.label + (f" ({each.common_name})" if each.common_name else "")
            span = f"{_clock(each.start_s):>9}  {_clock(each.end_s):>9}"
            dated = f"  {iso(each.time)}" if each.time else ""
            yield one_line(f"{span}  {each.confidence:4.2f}  {each.kind:<8}  {name:<48}  {each.file}{dated}")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


class IncidentCsv:
    def __init__(self, possible: bool) -> None:
        self._columns = (*_CSV_COLUMNS, *["possible"] * possible)
        self.header = csv_line(self._columns)

    def lines(self, result: FileResult) -> Iterator[str]:
        for each in result.detections:
            cells = {column: getattr(each, column) for column in self._columns}
            yield csv_line((cells | {"time": each.time and iso(each.time)}).values())


class RavenSelections:
    """Raven opens several files as one sequence, so times run on from file to file."""

    header = "\t".join(_RAVEN_COLUMNS)

    def __init__(self) -> None:
        self._selection, self._before_s = 0, 0.0

    def lines(self, result: FileResult) -> Iterator[str]:
        path = os.path.abspath(result.file or "")  # noqa: PTH100
        for bout in result.bouts:
            self._selection += 1
            start_s, end_s = result.stored_s(bout.start_s), result.stored_s(bout.end_s)
            cells = [self._selection, "Spectrogram 1", 1]
            cells += [f"{self._before_s + start_s:.3f}", f"{self._before_s + end_s:.3f}"]
            cells += [round(bout.low_hz), round(bout.high_hz), path, f"{start_s:.3f}"]
            cells += [_level(bout.possible) + result.plan.kind_of(bout.label), bout.label]
            cells += [result.common_name(bout.label) or "", bout.confidence]
            yield "\t".join(safe_cell(one_line(str(cell))) for cell in cells)
        self._before_s += result.stored_s(result.duration_s)


class AudacityLabels:
    """Times run on from file to file, as for tracks aligned end to end."""

    header = None

    def __init__(self) -> None:
        self._before_s = 0.0

    def lines(self, result: FileResult) -> Iterator[str]:
        for bout in result.bouts:
            start_s, end_s = (self._before_s + result.stored_s(edge) for edge in (bout.start_s, bout.end_s))
            yield f"{start_s:.3f}\t{end_s:.3f}\t{safe_cell(one_line(_level(bout.possible) + bout.label))}"
            yield f"\\\t{bout.low_hz:.0f}\t{bout.high_hz:.0f}"
        self._before_s += result.stored_s(result.duration_s)


class ScoreLines:
    header = None

    def lines(self, result: FileResult) -> Iterator[str]:
        yield json.dumps({"file": result.file, "scores": result.scores, "hmm_scores": result.hmm_scores})


class ScoreCsv:
    header = csv_line(["file", "label", "score", "hmm_score"])

    def lines(self, result: FileResult) -> Iterator[str]:
        hmm_scores = result.hmm_scores
        for label, score in result.scores.items():
            yield csv_line([result.file, label, score, hmm_scores.get(label)])


class BestScores:
    """Each file's five best."""

    header = None

    def lines(self, result: FileResult) -> Iterator[str]:
        scored = [(score, label) for label, score in result.scores.items() if score is not None]
        yield one_line(result.file or "")
        yield from (f"  {score:6.2f}  {one_line(label)}" for score, label in sorted(scored, reverse=True)[:5])


def output_format(style: str, scores: bool, possible: bool, node: str | None) -> OutputFormat:
    by_style: dict[str, OutputFormat] = {
        "table": BestScores() if scores else IncidentTable(),
        "csv": ScoreCsv() if scores else IncidentCsv(possible),
        "jsonl": ScoreLines() if scores else AlertLines(node),
        "raven": RavenSelections(),
        "audacity": AudacityLabels(),
    }
    return by_style[style]
