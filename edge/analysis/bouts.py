"""Bouts: the stretches of an incident in which its sound goes on with no pause."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge.analysis.evidence_table import EvidenceTable, Rows
from edge.audio.samples import RATE_HZ, Floats
from edge.pipeline.incidents import Detection, confidence_of, logit_of

PAUSE_S = 2
# For a sound with no tonal track to measure, the band that the networks listen to.
_WHOLE_BAND_HZ = (0.0, 8000.0)
_BAND_MARGIN_HZ = 100
_STRAY_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Bout:
    label: str
    possible: bool
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    confidence: float
    peak_s: float
    """The middle of its surest window."""


def bouts_of(table: EvidenceTable, incident: Detection, threshold: float, top_hz: float) -> Iterator[Bout]:
    """`incident` is an end phase, and `top_hz` the highest pitch that the recording holds."""
    windows, logits = table.of_label(incident.label, logit_of(threshold), (incident.began, incident.end))
    order = np.argsort(windows["start"], kind="stable")
    windows, logits = windows[order], logits[order]
    pauses = windows["start"][1:] - np.maximum.accumulate(windows["end"])[:-1]
    cuts = np.flatnonzero(pauses > PAUSE_S * RATE_HZ) + 1
    bouts = zip(np.split(windows, cuts), np.split(logits, cuts), strict=True) if len(windows) else ()
    for index, (hits, hit_logits) in enumerate(bouts):
        onset = _onset(table, incident, hits[0]) if index else incident.began
        yield _bout(incident, onset, hits, hit_logits, top_hz)


def _onset(table: EvidenceTable, incident: Detection, first: np.void) -> int:
    rounds = table.rounds["onset"] if incident.rounds else table.rounds["onset"][:0]
    rounds = rounds[(first["start"] <= rounds) & (rounds < first["end"])]
    return int(rounds.min() if len(rounds) else first["onset"])


def _bout(incident: Detection, onset: int, hits: Rows, logits: Floats, top_hz: float) -> Bout:
    low_hz, high_hz = _WHOLE_BAND_HZ
    if len(bands := hits["band_hz"][~np.isnan(hits["band_hz"][:, 0])]):
        lows, highs = np.sort(bands, axis=0).T.tolist()
        strays = int(_STRAY_SHARE * len(bands))
        low_hz, high_hz = max(lows[strays] - _BAND_MARGIN_HZ, 0), highs[-1 - strays] + _BAND_MARGIN_HZ
    best = hits[logits.argmax()]
    return Bout(
        incident.label,
        incident.possible,
        round(max(onset, 0) / RATE_HZ, 3),
        round(int(hits["end"].max()) / RATE_HZ, 3),
        min(low_hz, top_hz - _BAND_MARGIN_HZ),
        min(high_hz, top_hz),
        round(confidence_of(float(logits.max())), 4),
        int(best["start"] + best["end"]) / 2 / RATE_HZ,
    )
