"""What each stage costs on this board."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import soxr

from edge.audio.conditioner import Conditioner, block_frames
from edge.audio.samples import RATE_HZ, Samples
from edge.config.plan import Plan
from edge.tracks.tracker import Tracker

T = TypeVar("T")

_MICROPHONE_HZ = 48_000
_ROUNDS = 3


@dataclass(frozen=True)
class Costs:
    """CPU milliseconds for each second of audio."""

    stages_ms: dict[str, float]

    @property
    def total_ms(self) -> float:
        return sum(self.stages_ms.values())


def measure(plan: Plan, samples: Samples) -> Costs:
    plan.models.warm()
    frames, size = soxr.resample(samples, RATE_HZ, _MICROPHONE_HZ)[:, None], block_frames(_MICROPHONE_HZ)
    captured = [frames[at : at + size] for at in range(0, len(frames), size)]
    conditioner = Conditioner(_MICROPHONE_HZ)
    blocks = conditioner.push(frames) + conditioner.flush()
    sounds, species, tracker = plan.models.sounds, plan.models.species, Tracker()
    spent_s = {"mix down and resample": _cpu_s(conditioner.push, conditioner.flush, captured)}
    if plan.sound_rules:
        spent_s["forest sounds"] = _cpu_s(sounds.push, sounds.flush, blocks)
    if plan.species_rules:
        tracks_s = spent_s["sinusoid tracks"] = _cpu_s(tracker.push, tracker.flush, blocks)
        spent_s["HMMs and second opinion"] = max(0, _cpu_s(species.push, species.flush, blocks) - tracks_s)
    return Costs({stage: 1000 * seconds * RATE_HZ / len(samples) for stage, seconds in spent_s.items()})


def _cpu_s(push: Callable[[T], object], flush: Callable[[], object], blocks: Sequence[T]) -> float:
    """The best of a few rounds, since other programs can only add to it."""
    rounds = []
    for _ in range(_ROUNDS):
        began = time.process_time()
        for block in blocks:
            push(block)
        flush()
        rounds.append(time.process_time() - began)
    return min(rounds)
