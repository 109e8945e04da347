"""One recording through the pipeline, on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from edge.analysis.plan import Plan
from edge.audio.files import Recording
from edge.detectors.kinds import Kind
from edge.pipeline.incidents import Detection
from edge.pipeline.lanes import Pipeline
from edge.pipeline.scores import Scores
from edge.system.errors import InputError

SOUNDS, SPECIES = BOTH_LANES = (0, 1)


@dataclass(frozen=True)
class Finding:
    detection: Detection
    kind: Kind
    common_name: str | None


@dataclass(frozen=True)
class Result:
    file: str
    """As the user gave it."""
    trouble: str | None = None
    started: datetime | None = None
    duration_s: float = 0
    findings: list[Finding] = field(default_factory=list)
    scores: dict[str, float | None] = field(default_factory=dict)
    hmm_scores: dict[str, float | None] = field(default_factory=dict)

    def joined(self, other: Self) -> Self:
        """With what the other lane made of the same file."""
        return replace(
            self,
            findings=_in_order(self.findings + other.findings),
            scores=self.scores | other.scores,
            hmm_scores=self.hmm_scores | other.hmm_scores,
        )


def analyse(
    file: str,
    plan: Plan,
    scoring: bool,
    on_progress: Callable[[float], None],
    which: Sequence[int] = BOTH_LANES,
) -> Result:
    """`on_progress` gets the share of the file that each block was."""
    models, lanes = plan.models, plan.lanes()
    labels = {SOUNDS: models.sounds.labels, SPECIES: models.species.labels}
    scores = {lane: Scores(labels[lane]) for lane in which if scoring}
    for lane, collector in scores.items():
        lanes[lane].on_evidence = collector.push
    pipeline, detections, duration_s = Pipeline(lanes[lane] for lane in which), [], 0.0
    try:
        with Recording(Path(file)) as recording:
            started, expected_s = recording.started, max(recording.duration_s, 1e-3)
            for frames in recording.blocks():
                detections += pipeline.push(frames, recording.rate_hz)
                duration_s += len(frames) / recording.rate_hz
                on_progress(len(frames) / recording.rate_hz / expected_s)
    except InputError as error:
        return Result(file, str(error))
    detections += pipeline.flush()
    names = models.species.common_names
    return Result(
        file,
        recording.damage and f"{file}: {recording.damage}; {duration_s:.1f} s were analysed",
        started,
        duration_s,
        _in_order([Finding(each, plan.kind_of(each.label), names.get(each.label)) for each in detections]),
        {label: logit for collector in scores.values() for label, logit in collector.logits.items()},
        scores[SPECIES].hmm_scores if SPECIES in scores else {},
    )


def _in_order(findings: list[Finding]) -> list[Finding]:
    """By the time that each speaks of. The sort is stable, so a start stays before its end."""
    return sorted(findings, key=lambda finding: (finding.detection.end, finding.detection.label))
