"""Bouts and listening effort, by site, label, day and hour."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple, Self, TypeVar

from edge.analysis.results import FileResult
from edge.detectors.kinds import THREATS, Kind

K = TypeVar("K", bound=Hashable)

UNDATED_STEP_S = 10


class SiteHour(NamedTuple):
    """By the local clock. A recording with no start time has no day and no hour."""

    site: str
    day: date | None
    hour: int | None


class Subject(NamedTuple):
    """A label at one level: possible threats are counted apart from sure ones."""

    kind: Kind
    label: str
    common_name: str | None
    possible: bool

    @property
    def title(self) -> str:
        return "possible " * self.possible + (self.common_name or self.label)


@dataclass(slots=True)
class BoutCount:
    detections: int = 0
    bouts: int = 0
    seconds: float = 0
    best_confidence: float = 0

    def __iadd__(self, other: Self) -> Self:
        self.detections += other.detections
        self.bouts += other.bouts
        self.seconds += other.seconds
        self.best_confidence = max(self.best_confidence, other.best_confidence)
        return self


def subject_of(result: FileResult, label: str, possible: bool) -> Subject:
    return Subject(result.plan.kind_of(label), label, result.common_name(label), possible)


def local_time(result: FileResult, seconds: float) -> datetime | None:
    """In the user's zone if there is one, and otherwise by the recorder's own clock."""
    if result.zone and (moment := result.time_at(seconds)):
        return moment.astimezone(result.zone)
    return result.scored.stamp and result.scored.stamp + timedelta(seconds=seconds)


class SurveyActivity:
    """An incident or a bout counts in the hour in which it begins."""

    def __init__(self) -> None:
        self.effort_h: defaultdict[SiteHour, float] = defaultdict(float)
        self.counts: defaultdict[Subject, defaultdict[SiteHour, BoutCount]] = defaultdict(
            lambda: defaultdict(BoutCount)
        )
        self.undated_s = 0.0
        self.undated_bouts: defaultdict[Subject, Counter[int]] = defaultdict(Counter)
        """By step of `UNDATED_STEP_S` through the recordings with no start time, played end to end."""

    def add(self, site: str, result: FileResult) -> None:
        def hour_at(seconds: float) -> SiteHour:
            moment = local_time(result, seconds)
            return SiteHour(site, moment.date(), moment.hour) if moment else SiteHour(site, None, None)

        recorded: Counter[SiteHour] = Counter()
        for start_s, end_s in _recorded_by_hour(result):
            recorded[hour_at(start_s)] += round(1e6 * (end_s - start_s))
        for hour, share in (+recorded).items():
            self.effort_h[hour] += result.scored.coverage.live_s / 3600 * share / recorded.total()
        for each in result.detections:
            self.counts[subject_of(result, each.label, each.possible)][hour_at(each.start_s)] += BoutCount(1)
        for bout in result.bouts:
            subject = subject_of(result, bout.label, bout.possible)
            self.counts[subject][hour_at(bout.start_s)] += BoutCount(
                0, 1, bout.end_s - bout.start_s, bout.confidence
            )
            if not result.scored.stamp:
                self.undated_bouts[subject][int((self.undated_s + bout.start_s) / UNDATED_STEP_S)] += 1
        self.undated_s += 0 if result.scored.stamp else result.duration_s

    @property
    def subjects(self) -> list[Subject]:
        """Threats first, then the commonest."""

        def rank(each: Subject) -> tuple[bool, bool, int, str]:
            return each.kind not in THREATS, each.possible, -self.total(each).bouts, each.label

        return sorted(self.counts, key=rank)

    def total(self, subject: Subject) -> BoutCount:
        return self.counts_by(subject, lambda hour: None)[None]

    def counts_by(self, subject: Subject, key: Callable[[SiteHour], K]) -> defaultdict[K, BoutCount]:
        counts: defaultdict[K, BoutCount] = defaultdict(BoutCount)
        for hour, count in self.counts[subject].items():
            counts[key(hour)] += count
        return counts

    def effort_by(self, key: Callable[[SiteHour], K]) -> dict[K, float]:
        effort_h: defaultdict[K, float] = defaultdict(float)
        for hour, hours in self.effort_h.items():
            effort_h[key(hour)] += hours
        return dict(effort_h)


def _recorded_by_hour(result: FileResult) -> Iterator[tuple[float, float]]:
    """The stretches between gaps, cut at each full hour."""
    edges = [0, *(edge for gap in result.gaps_s for edge in gap), result.duration_s]
    for start_s, end_s in zip(edges[::2], edges[1::2], strict=True):
        while start_s < end_s:
            until_s = end_s
            if moment := local_time(result, start_s):
                past_s = moment.minute * 60 + moment.second + moment.microsecond / 1e6
                until_s = min(end_s, start_s + 3600 - past_s)
            yield start_s, until_s
            start_s = until_s
