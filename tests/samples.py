"""Small made-up inputs."""

from datetime import UTC, datetime

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.evidence import Evidence
from edge.mqtt.messages.alert import Alert, new_id
from edge.mqtt.store import Entry


def alert(kind="species", **fields):
    defaults = {
        "id": new_id(),
        "node": "ridge",
        "label": "Parus major" if kind == "species" else kind,
        "incident": new_id(),
        "phase": "start",
        "time": datetime(2027, 3, 4, 5, 6, 7, 890_000, UTC),
        "clock": "synced",
        "confidence": 0.97,
    }
    return Alert(kind=kind, **defaults | fields)


def entries(*kinds):
    return [Entry(alert(kind)) for kind in kinds]


def evidence(start_s, end_s, *logits):
    start = round(start_s * RATE_HZ)
    return Evidence(start, round(end_s * RATE_HZ), start, np.array(logits, np.float32))


def noise(seconds, level=0.003, rate_hz=RATE_HZ, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * rate_hz)).astype(np.float32)
