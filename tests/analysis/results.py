"""Results made from chosen hits, so that no model decides what a test sees."""

import numpy as np

from edge.analysis.evidence_table import EvidenceCollector
from edge.analysis.results import AnalysisOptions, FileResult
from edge.analysis.scorer import Excerpt, ScoredAudio
from edge.analysis.segments import Coverage
from edge.audio.samples import RATE_HZ
from edge.detectors.evidence import Evidence

SURE = 30.0


def result_of(plan, file, seconds, hits, options=None, live_s=None, **header):
    """A hit is a label, the second at which its window of 2 s begins, and optionally a logit and a band."""
    tables = []
    for labels in (plan.models.sounds.labels, plan.models.species.labels):
        collector = EvidenceCollector(labels, -4)
        for label, start_s, *more in hits:
            logits = np.where(np.array(labels) == label, more[0] if more else SURE, -9).astype(np.float32)
            start, end = round(start_s * RATE_HZ), round((start_s + 2) * RATE_HZ)
            collector.push(Evidence(start, end, start, logits, None, *more[1:]), 0, end)
        tables.append(collector.table())
    coverage = Coverage(seconds, live_s or seconds)
    scored = ScoredAudio(Excerpt(file), None, tuple(tables), coverage, rate_hz=16_000, **header)
    return FileResult(str(file), scored, plan, options or AnalysisOptions())
