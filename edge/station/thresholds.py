"""What each threshold would cost in notices, and what became of one that was sent to a node."""

from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

import numpy as np

from edge.config.detect import Detect
from edge.detectors.kinds import THREATS
from edge.mqtt.messages.requests import SettingsRequest
from edge.mqtt.messages.status import Status
from edge.station import fleet, requests
from edge.station.clock import DAY_MS

_STEPS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)

Entries = dict[str, dict[str, Any] | None]


@dataclass(frozen=True)
class NoticeRate:
    threshold: float
    notices: int
    a_day: float
    real: int
    """Of those notices, the ones whose event was marked real."""


@dataclass(frozen=True)
class SentSettings:
    state: str
    """The request's, or `withdrawn`."""
    error: str | None
    detect: Entries
    can_withdraw: bool


def notice_rates(
    db: Connection, node: str | None, since_ms: int, now_ms: int, also: Iterable[float] = ()
) -> dict[str, list[NoticeRate]]:
    """For each threat, had the threshold been another since then. Less than a day counts as one.

    A promoted event rings at any threshold. Nodes send nothing under their possible threshold, so the steps
    end at the lowest score that came.
    """
    days = max(1, (now_ms - since_ms) / DAY_MS)
    rates: dict[str, list[NoticeRate]] = {}
    for kind in sorted(THREATS):
        rows = db.execute(
            """
            SELECT max(confidence), promoted IS NOT NULL, verdict IS 'real'
            FROM events CROSS JOIN incidents ON event = events.id
            WHERE events.kind = :kind AND category IN ('unchecked', 'possible', 'checked')
                AND events.last_ms >= :since AND (:node IS NULL OR +node = :node)
            GROUP BY event
            """,
            {"kind": kind, "since": since_ms, "node": node},
        ).fetchall()
        peaks, promoted, real = np.array(rows, float).reshape(-1, 3).T
        lowest = max((step for step in _STEPS if step <= peaks.min(initial=1)), default=0)
        steps = {*(step for step in _STEPS if rows and step >= lowest), *also}
        ringing = {step: (peaks >= step) | (promoted > 0) for step in sorted(steps)}
        rates[kind] = [
            NoticeRate(step, int(rings.sum()), float(rings.sum() / days), int(real[rings].sum()))
            for step, rings in ringing.items()
        ]
    return rates


def sent_settings(db: Connection, node: str) -> SentSettings | None:
    """The last request, unless the node's thresholds have since changed by other means."""
    request, status = requests.latest(db, node, "settings"), fleet.last_status(db, node)
    if request is None:
        return None
    state, detect = request["state"], SettingsRequest.model_validate_json(request["body"]).detect
    if state == "confirmed" and status and not _still_holds(request["id"], detect, status):
        return None
    if state == "waiting" and status and detect == _as_reported(detect, status):
        state = "withdrawn"
    only_thresholds = all(set(entry or ()) <= {"threshold"} for entry in detect.values())
    can_withdraw = state == "waiting" and status is not None and only_thresholds
    return SentSettings(state, request["error"], detect, can_withdraw)


def withdraw(db: Connection, node: str) -> bool:
    """The broker may hold the request already, so another follows it that puts the present values back."""
    sent, status = sent_settings(db, node), fleet.last_status(db, node)
    if not (sent and sent.can_withdraw and status):
        return False
    back = _as_reported(sent.detect, status)
    requests.ask_for_settings(
        db, node, {label: None if entry is None else Detect(**entry) for label, entry in back.items()}
    )
    return True


def _as_reported(labels: Iterable[str], status: Status) -> Entries:
    """A node that has never taken a request goes back to its own file, and so keeps following its model."""
    reported = (status.settings_request and status.thresholds) or {}
    return {label: {"threshold": reported[label]} if label in reported else None for label in labels}


def _still_holds(request: str, detect: Entries, status: Status) -> bool:
    asked = {label: entry["threshold"] for label, entry in detect.items() if entry and "threshold" in entry}
    reported = status.thresholds or {}
    return status.settings_request == request and all(
        reported.get(label, threshold) == threshold for label, threshold in asked.items()
    )
