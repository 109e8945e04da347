"""What each stage costs on this board."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import soxr

from edge.analysis.plan import Plan
from edge.audio.conditioner import Conditioner
from edge.audio.samples import RATE_HZ, Frames, Samples
from edge.audio.source import CHUNK_S
from edge.detectors.species.hmm.stage import TrackScorer
from edge.detectors.species.models import SpeciesModels
from edge.dsp.tracks.tracker import Tracker, tracks_of
from edge.pipeline.lanes import Pipeline

T = TypeVar("T")

_MICROPHONE_HZ = 48_000
_PACED_BLOCKS = 8


@dataclass(frozen=True)
class Costs:
    """CPU milliseconds for each second of audio."""

    stages_ms: dict[str, float]

    @property
    def total_ms(self) -> float:
        return sum(self.stages_ms.values())


def measure(plan: Plan, samples: Samples) -> Costs:
    plan.models.warm()
    frames, size = soxr.resample(samples, RATE_HZ, _MICROPHONE_HZ)[:, None], round(CHUNK_S * _MICROPHONE_HZ)
    captured = np.split(frames, range(size, len(frames), size))
    conditioner = Conditioner(_MICROPHONE_HZ)
    blocks = conditioner.push(frames) + conditioner.flush()
    sounds, species = plan.models.sounds, plan.models.species
    spent_s = {"mix down and resample": _cpu_s(conditioner.push, conditioner.flush, captured)}
    if plan.sound_rules:
        spent_s["forest sounds"] = _cpu_s(sounds.push, sounds.flush, blocks)
    if plan.species_rules:
        tracker, scorer = Tracker(), TrackScorer(SpeciesModels.from_bundle(plan.models.species_bundle).hmms)
        tracks_s = spent_s["sinusoid tracks"] = _cpu_s(tracker.push, tracker.flush, blocks)
        hmms_s = spent_s["species HMMs"] = _cpu_s(scorer.push, scorer.flush, [tracks_of(samples)])
        spent_s["second opinion"] = max(0, _cpu_s(species.push, species.flush, blocks) - tracks_s - hmms_s)
    stages_ms = {stage: 1000 * seconds * RATE_HZ / len(samples) for stage, seconds in spent_s.items()}
    return Costs(stages_ms | {"waking on cold caches": _waking_ms(plan, captured[:_PACED_BLOCKS])})


def _waking_ms(plan: Plan, captured: Sequence[Frames]) -> float:
    """How much more a second costs when it comes in real time, as from a microphone."""
    pipeline = Pipeline(plan.lanes(live=True))
    push = partial(pipeline.push, rate_hz=_MICROPHONE_HZ)

    def wait_and_push(frames: Frames) -> None:
        time.sleep(CHUNK_S)
        push(frames)

    warm_s = _cpu_s(push, pipeline.flush, captured)
    cold_s = _cpu_s(wait_and_push, pipeline.flush, captured, rounds=1)
    return max(0, 1000 * (cold_s - warm_s) / (len(captured) * CHUNK_S))


def _cpu_s(
    push: Callable[[T], object], flush: Callable[[], object], blocks: Sequence[T], rounds: int = 3
) -> float:
    """The best of a few rounds, since other programs can only add to it."""
    spent_s = []
    for _ in range(rounds):
        began = time.process_time()
        for block in blocks:
            push(block)
        flush()
        spent_s.append(time.process_time() - began)
    return min(spent_s)
