"""Choosing what the large model hears: clear sounds that are unlike those it has heard lately."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.detectors.species.frontend import SpeciesStep
from edge.detectors.species.large.budget import RunBudget
from edge.detectors.species.large.candidates import Candidate, CandidateFinder

# A candidate is chosen once nothing better has come for `_WAIT_S`, and is dropped after `_OFFERED_S`.
_WAIT_S, _OFFERED_S = 3.0, 11.0
_PARTNER_S = 16.0
LONGEST_CHOICE_S = _OFFERED_S + _PARTNER_S + 2

# What a candidate must be worth, by the balance as a share of the reserve. So the price finds the level
# at which as much is spent as is earned.
_BALANCES, _PRICES = (0, 0.85), (0.5, 0.02)
_WHOLE_ABOVE = 0.8  # with less, excerpts share a run
_OVERDUE_PERIODS = 4  # a quarter of the budget goes on whatever there is, for calls too faint or too steady

# A sound loses worth by the chance that its maker has just been heard, above all if that was named.
# These weights give the log-odds of it. They are near those fitted on pairs of candidates.
_SAME_BIAS, _BY_TIMBRE, _BY_FLOOR, _BY_SECOND = 2.5, 4.0, -2.0, -0.5
_NAMED_LOSS, _UNNAMED_LOSS = 0.95, 0.7
# One that is nearly the same loses a little for much longer, so that a night of crickets leaves the
# budget alone.
_IDENTICAL, _LASTING_LOSS, _LASTING_S = (0.85, 0.95), 0.3, 600.0
_FLOOR_WOBBLE_DB, _FLOOR_CHANGE_DB = 2.0, 10.0
_REMEMBERED = 96


@dataclass(eq=False)
class Span:
    """Audio for the model to hear. Whoever runs the model says whether it `named` a species."""

    start: int
    end: int
    named: bool = False


Run = tuple[Span] | tuple[Span, Span]
"""One window, or two excerpts of half its length."""


class Selector(Protocol):
    """Serves one stream."""

    def push(self, step: SpeciesStep) -> list[Run]: ...


class ConsecutiveWindows:
    """All of the audio. The last window reaches back, so that it is full."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._done = 0

    def push(self, step: SpeciesStep) -> list[Run]:
        runs: list[Run] = []
        while self._done + (1 if step.last else self._window) <= step.now:
            self._done = min(self._done + self._window, step.now)
            runs.append((Span(max(self._done - self._window, 0), self._done),))
        return runs


class NovelSounds:
    """`pairs` says that the model can hear two excerpts in one run."""

    def __init__(self, window: int, budget: RunBudget, pairs: bool) -> None:
        self._window, self._budget, self._pairs = window, budget, pairs
        self._finder = CandidateFinder()
        self._offered: list[Candidate] = []
        self._chosen: deque[tuple[Candidate, Span]] = deque(maxlen=_REMEMBERED)
        self._lone: Span | None = None

    def push(self, step: SpeciesStep) -> list[Run]:
        self._budget.earn(len(step.samples))
        oldest = step.now - _OFFERED_S * RATE_HZ
        self._offered = [each for each in self._offered if each.end >= oldest] + self._finder.push(step)
        runs: list[Run] = []
        while True:
            whole = not self._pairs or self._budget.balance >= _WHOLE_ABOVE * self._budget.reserve
            cost = 1 if whole else 0.5
            if not self._budget.allows(cost) or (candidate := self._best(step)) is None:
                break
            self._budget.spend(cost)
            span = Span(candidate.start, candidate.end)
            self._chosen.append((candidate, span))
            if whole:
                runs.append((self._widened(span, step.now),))
            elif self._lone:
                runs.append((self._lone, span))
                self._lone = None
            else:
                self._lone = span
        if self._lone and (step.last or step.now - self._lone.end > (_OFFERED_S + _PARTNER_S) * RATE_HZ):
            self._budget.spend(0.5)
            runs.append((self._widened(self._lone, step.now),))
            self._lone = None
        return runs

    def _widened(self, span: Span, now: int) -> Span:
        span.start = max(min((span.start + span.end - self._window) // 2, now - self._window), 0)
        span.end = min(span.start + self._window, now)
        return span

    def _best(self, step: SpeciesStep) -> Candidate | None:
        if not self._offered:
            return None
        worths = np.array([each.clarity for each in self._offered]) * self._novelties()
        best = self._offered[int(worths.argmax())]
        idle = step.now - (self._chosen[-1][0].end if self._chosen else 0)
        overdue = idle >= _OVERDUE_PERIODS * self._budget.period or (step.last and not self._chosen)
        price = 0 if overdue else np.interp(self._budget.balance / self._budget.reserve, _BALANCES, _PRICES)
        settled = step.last or step.now - best.end >= _WAIT_S * RATE_HZ
        return best if settled and worths.max() > price else None

    def _novelties(self) -> np.ndarray | float:
        """From 0 to 1, for each offered candidate. Arrays are (offered, chosen)."""
        if not self._chosen:
            return 1.0
        offered, (chosen, spans) = self._offered, zip(*self._chosen, strict=True)
        floors_db = np.array([each.floor_db for each in offered])[:, None] - [
            each.floor_db for each in chosen
        ]
        # Another floor is another steady sound, such as a chorus of frogs or an engine.
        change_db = np.abs(floors_db).mean(axis=2)
        likeness = np.inner([each.timbre for each in offered], [each.timbre for each in chosen])
        starts, ends = np.array([(each.start, each.end) for each in offered]).T[:, :, None]
        apart_s = np.abs(starts - [each.start for each in chosen]) / RATE_HZ
        same = _SAME_BIAS + _BY_TIMBRE * likeness + _BY_FLOOR * np.log1p(change_db) + _BY_SECOND * apart_s
        losses = np.where([span.named for span in spans], _NAMED_LOSS, _UNNAMED_LOSS)
        recent = losses * (1 + np.tanh(same / 2)) / 2
        likeness -= np.maximum(change_db - _FLOOR_WOBBLE_DB, 0) / _FLOOR_CHANGE_DB
        lasting = _LASTING_LOSS * np.interp(likeness, _IDENTICAL, (0, 1)) * np.exp(-apart_s / _LASTING_S)
        shared = np.minimum(ends, [span.end for span in spans]) - np.maximum(starts, [s.start for s in spans])
        unheard = 1 - np.clip(1.5 * shared / (ends - starts), 0, 1)
        return np.asarray(((1 - recent) * (1 - lasting) * unheard).prod(axis=1))
