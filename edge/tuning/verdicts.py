"""Rangers' verdicts on past alerts, from the folder that the station exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from edge.datasets.manifest import MANIFEST_NAME
from edge.datasets.table import Row, column_name, read_table
from edge.system.errors import InputError

# Spreadsheets turn "false" into FALSE, and some into their own language.
_ANSWERS = {
    **dict.fromkeys(["real", "yes", "y", "true"], True),
    **dict.fromkeys(["false", "no", "n", "falsch", "faux", "falso"], False),
}


@dataclass(frozen=True)
class JudgedIncident:
    label: str
    real: bool
    confidence: float
    """The highest of the incident."""
    node: str
    time: datetime


@dataclass(frozen=True)
class Verdicts:
    """The verdicts, and the hours of listening by all their nodes together that they cover."""

    items: Sequence[JudgedIncident] = ()
    hours: float = 0.0


def is_real(row: Row, column: str) -> bool | None:
    """A cell's yes or no; None if it is empty or a question mark."""
    answer = column_name(row.text(column))
    if answer and answer not in _ANSWERS:
        raise InputError(f'{row.where}: {column} is "{row.text(column)}"; write yes or no, or leave it empty')
    return _ANSWERS.get(answer)


def read_verdicts(path: Path, node: str | None = None, days: float | None = None) -> Verdicts:
    """One node's verdicts, or with no `node` all of them.

    Without `days`, each node is taken to have listened from the export's first verdict to its last.
    """
    manifest = path / MANIFEST_NAME if path.is_dir() else path
    rows = read_table(manifest, ("verdict", "alert_label", "confidence", "node", "time"))
    # An incident has a row for each of its clips, and counts once.
    rows = list({row.text("incident") or row.where: row for row in rows}.values())
    everyone = [_verdict(row, real) for row in rows if (real := is_real(row, "verdict")) is not None]
    if not everyone:
        raise InputError(f"{manifest} holds no verdicts; mark alerts real or false on the station first")
    items = [verdict for verdict in everyone if node in (None, verdict.node)]
    if not items:
        raise InputError(f"{manifest} has no verdict on {node}; add --all-nodes to use those on other nodes")
    times = [verdict.time for verdict in everyone]
    span_hours = 24 * days if days else (max(times) - min(times)).total_seconds() / 3600
    return Verdicts(items, span_hours * len({verdict.node for verdict in items}))


def _verdict(row: Row, real: bool) -> JudgedIncident:
    confidence = row.number("confidence")
    if not 0 <= confidence <= 1:
        raise InputError(f"{row.where}: confidence is {confidence:g}; it should be from 0 to 1")
    try:
        time = datetime.fromisoformat(row.text("time"))
    except ValueError:
        raise InputError(
            f'{row.where}: time is "{row.text("time")}"; write it like 2027-03-04T05:06:07Z, or export again'
        ) from None
    return JudgedIncident(
        row.text("alert_label"), real, confidence, row.text("node"), time.replace(tzinfo=time.tzinfo or UTC)
    )
