"""The fields of an alert that follow from its detection alone."""

from typing import Any

from edge.audio.samples import RATE_HZ
from edge.pipeline.incidents import Detection


def measured_fields(detection: Detection) -> dict[str, Any]:
    return {
        "label": detection.label,
        "phase": detection.phase,
        "confidence": round(detection.confidence, 4),
        "count": detection.count,
        "duration_s": round((detection.end - detection.began) / RATE_HZ, 1),
        "hmm_score": None if detection.hmm_score is None else round(detection.hmm_score, 2),
        "possible": detection.possible or None,
        "resumed": detection.resumed or None,
        "peak": round(detection.peak, 4) if detection.peak > detection.confidence else None,
        "rounds": detection.rounds or None,
    }


def heard_at(detection: Detection) -> int:
    """The sample that an alert's `time` refers to."""
    return detection.end if detection.phase == "end" else detection.start
