"""The hits of one incident: what they add up to, and when there is something new to tell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edge.audio.samples import RATE_HZ
from edge.pipeline.rules import Rule

# As many as an alert holds. Of more, the latest are told.
_MOST_ROUNDS_TOLD = 32
# However a rule is set, an incident's updates thin out: after this many, each waits twice as long.
_PROMPT_UPDATES = 10
_LONGEST_BACKOFF_S = 900
# A station promotes a possible saw that goes on for two minutes, so the first updates of one come sooner.
_FIRST_POSSIBLE_UPDATE_S = 130
# The rounds of a volley share an update.
_GATHER_S = 3
# Overlapping windows find the same round again, not always at the same sample.
_SAME_ROUND = RATE_HZ // 5


@dataclass(frozen=True, slots=True)
class Hit:
    start: int
    end: int
    onset: int
    confidence: float
    hmm_score: float | None
    band_hz: tuple[float, float] | None
    rounds: tuple[int, ...]
    """The onsets of the rounds that were timed in this window."""


class HitRun:
    def __init__(self, hits: Sequence[Hit], possible: bool = False) -> None:
        self.began = hits[0].onset
        self.best = self.latest = hits[0]
        """`latest` is the last hit that was counted."""
        self.heard_until = hits[0].end
        self.count = self.rounds = 0
        self.resumed = False
        self.untold: list[int] = []
        self._counted_until = self._untimed_until = self._last_round = -math.inf
        self._updates = 0
        self._first_update_s = _FIRST_POSSIBLE_UPDATE_S if possible else math.inf
        for hit in hits:
            self._count(hit)
        self._told_at: float = self.heard_until
        self._told_best = self.best

    def add(self, hit: Hit, rule: Rule) -> bool:
        """Returns whether it is time for an update."""
        self.resumed |= hit.start - self.heard_until >= rule.resume_s * RATE_HZ
        counted = self._count(hit)
        update_s = min(rule.update_s, self._first_update_s * 2 ** min(self._updates, 16))
        return hit.end >= self.due(rule) or (counted and hit.end >= self._after(update_s))

    def due(self, rule: Rule) -> float:
        """When rounds or a resumption are to be told, even if no further hit comes."""
        if self.resumed:
            return self._after(0)
        return self._after(max(rule.update_s, _GATHER_S)) if self.untold else math.inf

    def told(self, at: float, update: bool) -> None:
        self._told_at, self._told_best, self.untold, self.resumed = at, self.best, [], False
        self._updates += update

    def _after(self, least_s: float) -> float:
        """A hit that is surer than all before it may be the real one, and does not wait out the back-off."""
        backoff_s = min(2.0 ** min(self._updates - _PROMPT_UPDATES, 16), _LONGEST_BACKOFF_S)
        return self._told_at + max(least_s, backoff_s * (self.best is self._told_best)) * RATE_HZ

    def _count(self, hit: Hit) -> bool:
        """Counts the hit's new rounds. Returns whether it counted as a separate hit instead."""
        self.heard_until = max(self.heard_until, hit.end)
        if hit.confidence > self.best.confidence:
            self.best = hit
        new = [onset for onset in hit.rounds if onset > self._last_round + _SAME_ROUND]
        separate = not hit.rounds and hit.start >= self._counted_until
        if separate:
            self._untimed_until = hit.end
        if new:
            # A round at the very end of a window is timed only in the next. It was counted already.
            self.count -= new[0] < self._untimed_until
            self._untimed_until = -math.inf
            self._last_round = new[-1]
            self.untold = [*self.untold, *new][-_MOST_ROUNDS_TOLD:]
            self.rounds += len(new)
        if new or separate:
            self.count += len(new) + separate
            self.latest = hit
        if hit.rounds or separate:
            self._counted_until = hit.end
        return separate
