"""What `analyze` prints. JSON lines has every phase; the others have one row for each incident."""

import csv
import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any

from edge.analysis.recording import Finding, Result
from edge.audio.samples import RATE_HZ
from edge.mqtt.messages.fields import iso
from edge.pipeline.alert_fields import heard_at, measured_fields
from edge.system.csv_cells import one_line, safe_cell

_CSV_COLUMNS = [
    "file",
    "start_s",
    "end_s",
    "time",
    "kind",
    "label",
    "common_name",
    "confidence",
    "count",
    "hmm_score",
]
_RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Kind", "Annotation", "Common Name", "Confidence"),
)
_SOUND_BAND_HZ = (0.0, 8000.0)


def _row(result: Result, finding: Finding, node: str | None = None) -> dict[str, Any]:
    detection = finding.detection
    incident = json.dumps([result.file, detection.label, detection.began])
    moment = result.started and result.started + timedelta(seconds=heard_at(detection) / RATE_HZ)
    return {
        "v": 1,
        "id": _digest(f"{incident} {detection.phase} {detection.end}"),
        "node": node,
        "kind": finding.kind,
        "incident": _digest(incident),
        "time": moment and iso(moment),
        "clock": "synced" if moment else "unsynced",
        "common_name": finding.common_name,
        **measured_fields(detection),
        "file": result.file,
        "start_s": round(min(max(detection.start / RATE_HZ, 0), result.duration_s), 3),
        "end_s": round(min(detection.end / RATE_HZ, result.duration_s), 3),
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _incidents(result: Result) -> list[dict[str, Any]]:
    rows = []
    for finding in result.findings:
        if finding.detection.phase == "end":
            row = _row(result, finding)
            row["band_hz"] = finding.detection.band_hz or _SOUND_BAND_HZ
            row["time"] = result.started and iso(result.started + timedelta(seconds=row["start_s"]))
            rows.append(row)
    return sorted(rows, key=lambda row: (row["start_s"], row["label"]))


def alerts_as_jsonl(results: Iterable[Result], node: str | None) -> Iterator[str]:
    return (json.dumps(_row(result, each, node)) for result in results for each in result.findings)


def scores_as_jsonl(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        yield json.dumps({"file": result.file, "scores": result.scores, "hmm_scores": result.hmm_scores})


def scores_as_csv(results: Iterable[Result]) -> Iterator[str]:
    yield _csv_line(["file", "label", "score", "hmm_score"])
    for result in results:
        for label, score in result.scores.items():
            yield _csv_line([result.file, label, score, result.hmm_scores.get(label)])


def scores_as_table(results: Iterable[Result]) -> Iterator[str]:
    """Each file's five best."""
    for result in results:
        scored = [(score, label) for label, score in result.scores.items() if score is not None]
        yield one_line(result.file)
        yield from (f"  {score:6.2f}  {one_line(label)}" for score, label in sorted(scored, reverse=True)[:5])


def _table(results: Iterable[Result]) -> Iterator[str]:
    yield f"{'start':>9}  {'end':>9}  {'conf':>4}  {'kind':<8}  {'label':<48}  file"
    for result in results:
        for row in _incidents(result):
            name = f"{row['label']} ({row['common_name']})" if row["common_name"] else row["label"]
            span = f"{_clock(row['start_s']):>9}  {_clock(row['end_s']):>9}"
            dated = f"  {row['time']}" if row["time"] else ""
            yield one_line(
                f"{span}  {row['confidence']:4.2f}  {row['kind']:<8}  {name:<48}  {result.file}{dated}"
            )


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _csv(results: Iterable[Result]) -> Iterator[str]:
    yield _csv_line(_CSV_COLUMNS)
    for result in results:
        yield from (_csv_line(row[column] for column in _CSV_COLUMNS) for row in _incidents(result))


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(safe_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n")


def _raven(results: Iterable[Result]) -> Iterator[str]:
    """Raven opens several files as one sequence, so times run on from file to file."""
    yield "\t".join(_RAVEN_COLUMNS)
    selection, before_s = 0, 0.0
    for result in results:
        for row in _incidents(result):
            selection += 1
            span = [f"{before_s + row[edge]:.3f}" for edge in ("start_s", "end_s")]
            band = [f"{hz:.0f}" for hz in row["band_hz"]]
            cells = [selection, "Spectrogram 1", 1, *span, *band, result.file, row["start_s"], row["kind"]]
            cells += [row["label"], row["common_name"] or "", row["confidence"]]
            yield "\t".join(safe_cell(one_line(str(cell))) for cell in cells)
        before_s += result.duration_s


def _audacity(results: Iterable[Result]) -> Iterator[str]:
    """Times run on from file to file, as for tracks aligned end to end."""
    before_s = 0.0
    for result in results:
        for row in _incidents(result):
            span = f"{before_s + row['start_s']:.3f}\t{before_s + row['end_s']:.3f}"
            yield f"{span}\t{safe_cell(one_line(row['label']))}"
        before_s += result.duration_s


Writer = Callable[[Iterable[Result]], Iterator[str]]
INCIDENT_WRITERS: dict[str, Writer] = {"table": _table, "csv": _csv, "raven": _raven, "audacity": _audacity}
SCORE_WRITERS: dict[str, Writer] = {"table": scores_as_table, "csv": scores_as_csv, "jsonl": scores_as_jsonl}
