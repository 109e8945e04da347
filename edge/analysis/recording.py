"""One recording through the pipeline, on its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from edge.alerts.incidents import Detection
from edge.alerts.scores import Scores
from edge.audio.files import Recording
from edge.config.plan import Plan
from edge.errors import InputError
from edge.messages.kinds import Kind
from edge.pipeline import Pipeline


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
    readable: bool = False
    started: datetime | None = None
    duration_s: float = 0
    findings: list[Finding] = field(default_factory=list)
    scores: dict[str, float | None] = field(default_factory=dict)
    hmm_scores: dict[str, float | None] = field(default_factory=dict)


def analyse(file: str, plan: Plan, scoring: bool, on_progress: Callable[[float], None]) -> Result:
    """`on_progress` gets the share of the file that each block was."""
    models = plan.models
    lanes = plan.lanes()
    sounds, species = Scores(models.sounds.labels), Scores(models.species.labels)
    if scoring:
        lanes[0].on_evidence, lanes[1].on_evidence = sounds.push, species.push
    pipeline, detections, duration_s = Pipeline(lanes), [], 0.0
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
    return Result(
        file,
        recording.damage and f"{file}: {recording.damage}; {duration_s:.1f} s were analysed",
        duration_s > 0,
        started,
        duration_s,
        [
            Finding(each, plan.kind_of(each.label), models.species.common_names.get(each.label))
            for each in detections
        ],
        sounds.logits | species.logits if scoring else {},
        species.hmm_scores if scoring else {},
    )
