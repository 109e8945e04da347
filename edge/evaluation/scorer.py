"""Labelled clips, as a streaming listener hears them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from edge.analysis.scorer import Detector, EvidenceTable, Excerpt, Waveform, score
from edge.datasets.clips import Clip
from edge.system.errors import InputError
from edge.system.progress import Bar

ClipT = TypeVar("ClipT", bound=Clip | Waveform)


@dataclass(frozen=True, eq=False)
class ScoredClip(Generic[ClipT]):
    clip: ClipT
    seconds: float
    evidence: EvidenceTable


def score_clips(
    detector: Detector, clips: Sequence[ClipT], floor_logit: float = -math.inf, jobs: int | None = None
) -> list[ScoredClip[ClipT]]:
    """Each clip is a stream of its own. One that cannot be read is an error: it would bend the figures."""
    audio = (
        Excerpt(each.path, each.start_s, each.end_s) if isinstance(each, Clip) else each for each in clips
    )
    scored = []
    with Bar("Listening", len(clips)) as bar:
        results = score(audio, [detector], floor_logit=floor_logit, jobs=jobs, on_progress=bar.advance)
        for clip, result in zip(clips, results, strict=True):
            if result.error:
                results.close()
                raise InputError(result.error)
            scored.append(ScoredClip(clip, result.coverage.end_s, result.tables[0]))
    return scored
