"""What a listener makes of each recording: a score for every species, and its alerts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ, Samples
from edge.datasets.clips import Clip
from edge.detectors.evidence import Evidence, Listener
from edge.detectors.species.birdnet import BirdNet
from edge.detectors.species.listener import SpeciesListener
from edge.dsp.tracks.track import Floats
from edge.pipeline.incidents import Incidents
from edge.pipeline.rules import default_rule
from edge.pipeline.scores import Scores
from edge.system.errors import InputError
from edge.system.workers import on_all_cores

MIX_S = 20


@dataclass(frozen=True)
class Mix:
    """Clips that sound at once. One alone is the clip as it is."""

    clips: tuple[Clip, ...]

    def load(self) -> Samples:
        """Several are made equally loud, and the shorter ones repeat, so that the birds overlap."""
        if len(self.clips) == 1:
            return self.clips[0].load()
        parts = [clip.load()[: MIX_S * RATE_HZ] for clip in self.clips]
        length = max(map(len, parts))
        total = np.sum([np.resize(part, length) / (part.std() + 1e-12) for part in parts], axis=0)
        return np.asarray(0.5 * total / (np.abs(total).max() + 1e-12), np.float32)


def random_mixes(clips: Sequence[Clip], size: int, count: int, seed: int = 0) -> list[Mix]:
    """`count` mixes, each of `size` different species."""
    if len({clip.label for clip in clips}) < size:
        raise InputError(f"mixes of {size} need test clips of {size} species that the model knows")
    rng, mixes = np.random.default_rng([seed, size]), []
    for _ in range(count):
        by_label: dict[str, Clip] = {}
        for index in rng.permutation(len(clips)):
            if len(by_label) < size:
                by_label.setdefault(clips[index].label, clips[index])
        mixes.append(Mix(tuple(by_label.values())))
    return mixes


@dataclass(frozen=True, eq=False)
class Verdict:
    """The scores are those of `analyze --scores`, with -inf for no opinion."""

    labels: tuple[str, ...]  # the truth
    group: str
    seconds: float
    scores: Floats
    hmm_scores: Floats
    incidents: tuple[str, ...]  # the label of each that started
    guest_windows: int = 0  # how often the second opinion ran


def judge(
    listener: Listener, thresholds: Mapping[str, float], species: Sequence[str], mixes: Sequence[Mix]
) -> list[Verdict]:
    """Hear each mix as a stream of its own, with default rules, and keep the scores of `species`."""
    rules = {label: default_rule("species", threshold) for label, threshold in thresholds.items()}
    incidents = Incidents(listener.labels, rules)

    def in_order(by_label: Mapping[str, float | None]) -> Floats:
        return np.array([-np.inf if (s := by_label.get(label)) is None else s for label in species], "f")

    def guest_windows() -> int:
        return listener.guest_windows if isinstance(listener, SpeciesListener) else 0

    def verdict_on(mix: Mix) -> Verdict:
        samples, scores, runs_before = mix.load(), Scores(listener.labels), guest_windows()
        evidence = listener.push(samples) + listener.flush()
        scores.push(evidence)
        detections = incidents.push(evidence, len(samples)) + incidents.flush()
        return Verdict(
            tuple(clip.label for clip in mix.clips),
            mix.clips[0].group,
            len(samples) / RATE_HZ,
            in_order(scores.logits),
            in_order(scores.hmm_scores),
            tuple(detection.label for detection in detections if detection.phase == "start"),
            guest_windows() - runs_before,
        )

    return on_all_cores(verdict_on, mixes, "Listening")


class EveryWindow:
    """The second opinion alone, on every window: what choosing windows is measured against."""

    def __init__(self, model: BirdNet) -> None:
        self.labels = tuple(model.common_names)
        self._model = model
        self._blocks: list[Samples] = []

    def push(self, samples: Samples) -> list[Evidence]:
        self._blocks.append(samples)
        return []

    def flush(self) -> list[Evidence]:
        samples, self._blocks = np.concatenate(self._blocks), []
        return list(self._windows(samples))

    def _windows(self, samples: Samples) -> Iterator[Evidence]:
        for start in range(0, len(samples), self._model.window):
            window = samples[start : start + self._model.window]
            if start == 0 or len(window) >= self._model.window // 2:  # as BirdNET's own tools do
                yield Evidence(start, start + len(window), start, self._model.logits(window))
