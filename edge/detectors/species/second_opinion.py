"""A large model as the second opinion: it hears the chosen audio, and is weighed with the bundle."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.audio.history import History
from edge.audio.samples import RATE_HZ, Floats
from edge.detectors.evidence import Evidence
from edge.detectors.species.frontend import SpeciesStep
from edge.detectors.species.large.budget import RunBudget
from edge.detectors.species.large.classes import ClassMap
from edge.detectors.species.large.fusion import OWN_LIMITS, BirdNetFusion, context, predictors, rough_logits
from edge.detectors.species.large.model import LargeModel, ModelOutput
from edge.detectors.species.large.selection import (
    LONGEST_CHOICE_S,
    ConsecutiveWindows,
    NovelSounds,
    Run,
    Selector,
    Span,
)
from edge.detectors.species.settings import SecondOpinion

# The bundle's windows count for a span if they lie this near, and the model's other runs support it.
_OWN_REACH_S, _SUPPORT_S = 5.0, 30.0
_JUDGED_AFTER_S = 8.0  # when the bundle has judged the same audio


@dataclass(frozen=True, eq=False)
class _Answer:
    span: Span
    output: ModelOutput
    whole: bool
    predictors: dict[str, Floats]
    rough: Floats
    """Log-odds of the model's classes, from this span alone."""


class SecondOpinionStage:
    """Takes the bundle's evidence for each step, and gives evidence over the labels of both models."""

    longest_wait_s = LONGEST_CHOICE_S + 1

    def __init__(self, settings: SecondOpinion, thresholds: Mapping[str, float]) -> None:
        """`thresholds` has the bundle's species, in order."""
        species = tuple(thresholds)
        self.model = model = LargeModel(settings, embeddings=bool(settings.taught))
        self._classes = classes = ClassMap(settings, model, species)
        self._fusion = BirdNetFusion.shipped() if model.is_birdnet else None
        # Another model's logits have no known scale, so it and the bundle each speak for themselves.
        self._fused_columns, self._fused_rows = classes.shared if self._fusion else classes.shared[:, :0]
        self.budget = RunBudget(settings.max_share, model.window) if settings.max_share < 1 else None
        self.labels, self.common_names, self.taught = classes.labels, classes.common_names, classes.taught
        self.thresholds = dict.fromkeys(self.labels[len(species) :], settings.threshold)
        if self._fusion:
            self.thresholds |= {species[column]: self._fusion.threshold for column in self._fused_columns}
        # Under the fused threshold, the bundle alone must be no readier to alert than under its own.
        odds = np.array([(limit, self.thresholds.get(label, limit)) for label, limit in thresholds.items()])
        odds = odds / (1 - odds + 1e-9)
        self._caution = np.maximum(np.log(odds[:, 0] / odds[:, 1]), 0)
        self.runs = 0
        """Of the model, over all streams."""
        self.one_budget = False
        """Whether each stream goes on with the budget that the last one left, as behind a microphone."""
        self.on_predictors: Callable[[Span, bool, dict[str, Floats], Floats], None] | None = None
        """Gets each span, whether it is whole, its predictors and the bundle's logits for it, to fit on."""
        self._species = len(species)
        self._restart()

    def _restart(self) -> None:
        window = self.model.window
        self._selector: Selector = ConsecutiveWindows(window)
        if self.budget:
            if not self.one_budget:
                self.budget.restart()
            self._selector = NovelSounds(window, self.budget, self.model.hears_pairs)
        self._history = History(LONGEST_CHOICE_S + window / RATE_HZ)
        self._own: deque[Evidence] = deque()
        self._unsettled: deque[Evidence] = deque()
        self._waiting: list[_Answer] = []
        self._heard: deque[tuple[Span, Floats]] = deque()

    def push(self, step: SpeciesStep, own: Sequence[Evidence]) -> list[Evidence]:
        self._history.push(step.samples, step.now)
        self._own.extend(own)
        self._unsettled.extend(each for each in own if np.isfinite(each.logits[self._fused_columns]).any())
        for run in self._selector.push(step):
            answers = self._run(run)
            self._waiting += answers
            self._heard.extend((answer.span, answer.rough) for answer in answers)
        due = [a for a in self._waiting if step.last or a.span.end <= step.now - _JUDGED_AFTER_S * RATE_HZ]
        self._waiting = [answer for answer in self._waiting if answer not in due]
        evidence = [*map(self._widened, own), *map(self._judge, sorted(due, key=lambda a: a.span.start))]
        while self._unsettled and (
            step.last or self._unsettled[0].end <= step.now - LONGEST_CHOICE_S * RATE_HZ
        ):
            window = self._unsettled.popleft()
            if all(_apart_s(window, span) >= 0 for span, _ in self._heard):
                evidence.append(self._widened(window, unheard=True))
        forgotten = step.now - (LONGEST_CHOICE_S + _SUPPORT_S) * RATE_HZ
        while self._own and self._own[0].end < forgotten:
            self._own.popleft()
        while self._heard and self._heard[0][0].end < forgotten:
            self._heard.popleft()
        if step.last:
            self._restart()
        return evidence

    def _run(self, run: Run) -> list[_Answer]:
        self.runs += 1
        audio = [self._history.between(span.start, span.end) for span in run]
        outputs = self.model.run_pair(*audio) if len(run) == 2 else (self.model.run_whole(audio[0]),)
        whole, answers = len(run) == 1, []
        for span, output in zip(run, outputs, strict=True):
            values = predictors(output.logits) if self._fusion else {}
            rough = rough_logits(values, whole) if self._fusion else output.logits.mean(0)
            span.named = bool(self._classes.by_label(rough, output, whole).max() > 0)
            answers.append(_Answer(span, output, whole, values, rough))
        return answers

    def _judge(self, answer: _Answer) -> Evidence:
        span = answer.span
        near = sorted(
            (e for e in self._own if _apart_s(e, span) <= _OWN_REACH_S), key=lambda e: _apart_s(e, span)
        )
        logits = answer.rough
        if self._fusion:
            others = [(_apart_s(other, span), rough) for other, rough in self._heard if other is not span]
            values = answer.predictors | context(logits, [each for each in others if each[0] <= _SUPPORT_S])
            logits = self._fusion.logits(values, answer.whole)
            own = np.max([np.full(self._species, -np.inf, np.float32), *(e.logits for e in near)], axis=0)
            own = np.clip(own, *OWN_LIMITS)
            shared = {name: column[self._fused_rows] for name, column in values.items()}
            logits[self._fused_rows] = self._fusion.logits(
                shared | {"own": own[self._fused_columns]}, answer.whole
            )
            if self.on_predictors:
                self.on_predictors(span, answer.whole, values, own)
        scored = next((each for each in near if each.hmm_scores is not None), None)
        within = next((each for each in near if each.band_hz and span.start <= each.onset < span.end), None)
        return Evidence(
            span.start,
            span.end,
            within.onset if within else span.start,
            self._classes.by_label(logits, answer.output, answer.whole),
            self._padded(scored.hmm_scores) if scored and scored.hmm_scores is not None else None,
            within.band_hz if within else None,
        )

    def _widened(self, evidence: Evidence, unheard: bool = False) -> Evidence:
        """The bundle's evidence over all labels. On fused species it counts alone only if left `unheard`."""
        fused = np.zeros(self._species, bool)
        fused[self._fused_columns] = True
        logits = self._padded(np.where(fused == unheard, evidence.logits - self._caution, -np.inf))
        scores = None if evidence.hmm_scores is None else self._padded(evidence.hmm_scores)
        return replace(evidence, logits=logits, hmm_scores=scores)

    def _padded(self, values: Floats) -> Floats:
        padded = np.full(len(self.labels), -np.inf, np.float32)
        padded[: len(values)] = values
        return padded


def _apart_s(first: Span | Evidence, second: Span) -> float:
    """Below zero if they overlap."""
    return (max(first.start, second.start) - min(first.end, second.end)) / RATE_HZ
