"""What the node's rules make of each recording's evidence."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import Path

from edge.analysis.bouts import Bout, bouts_of
from edge.analysis.detectors import detectors_of
from edge.analysis.plan import Plan
from edge.analysis.scorer import EvidenceTable, Excerpt, ScoredAudio, Waveform, score
from edge.audio.files import in_utc
from edge.audio.samples import RATE_HZ
from edge.audio.triggered import MARKER_FRAMES
from edge.detectors.kinds import THREATS, Kind
from edge.pipeline.incidents import Detection, logit_of
from edge.pipeline.rules import Rule

_LOWEST_KEPT = 0.02


@dataclass(frozen=True, slots=True)
class FileDetection:
    """One incident in a recording: a row of `forest-edge analyze`."""

    file: str | None
    """As it was given; None for an array."""
    label: str
    kind: Kind
    start_s: float
    end_s: float
    confidence: float
    """Of its best window."""
    time: datetime | None
    """Of `start_s`, in UTC, where the recording's start is known."""
    common_name: str | None
    count: int
    """A shot's rounds; otherwise the hits that do not overlap."""
    hmm_score: float | None
    possible: bool


@dataclass(frozen=True)
class AnalysisOptions:
    possible: bool = False
    """Whether possible threats are given besides sure ones."""
    zone: tzinfo | None = None
    cache: Path | bool = True
    jobs: int | None = None
    executor: Executor | None = None
    scores: bool = False
    """Whether every label's score is wanted. Otherwise a listener with no rules is not run."""

    def lanes(self, plan: Plan) -> list[tuple[int, Mapping[str, Rule]]]:
        """The listeners to run, 0 for sounds and 1 for species, with their rules."""
        both = list(enumerate((plan.sound_rules, plan.species_rules)))
        return [(lane, rules) for lane, rules in both if rules or self.scores] or both[:1]


class FileResult:
    """A recording that could not be read has a `problem`, and nothing else."""

    def __init__(self, file: str | None, scored: ScoredAudio, plan: Plan, options: AnalysisOptions) -> None:
        self.file, self.scored, self.plan = file, scored, plan
        self.duration_s = scored.coverage.end_s
        self.zone = options.zone or plan.site.zone
        self.started = in_utc(scored.stamp, self.zone)
        self._options = options

    @property
    def problem(self) -> str | None:
        coverage = self.scored.coverage
        if coverage.damage:
            return f"{self.file}: {coverage.damage}; {self.duration_s:.1f} s were analysed"
        if not self.scored.error and not coverage.live_s:
            return f"{self.file or 'the array'}: it is completely silent"
        return self.scored.error

    @property
    def failed(self) -> bool:
        """Whether audio that the file holds, or may hold, went unheard."""
        return bool(self.scored.error) or self.scored.coverage.partial

    def time_at(self, seconds: float) -> datetime | None:
        return self.started and self.started + timedelta(seconds=seconds)

    def seconds_at(self, sample: int) -> float:
        return round(min(max(sample / RATE_HZ, 0), self.duration_s), 3)

    @cached_property
    def gaps_s(self) -> list[tuple[float, float]]:
        """Where a triggered recorder left time out."""
        gaps, left_out, rate_hz = [], 0, self.scored.rate_hz
        for marker in self.scored.markers:
            gaps.append(((marker.at + left_out) / rate_hz, (marker.at + left_out + marker.frames) / rate_hz))
            left_out += marker.frames - MARKER_FRAMES
        return gaps

    def stored_s(self, seconds: float) -> float:
        """Where a sound editor, which knows nothing of gaps, shows this moment."""
        marker_s = MARKER_FRAMES / self.scored.rate_hz
        passed = itertools.takewhile(lambda gap: gap[0] + marker_s < seconds, self.gaps_s)
        return seconds - sum(min(end_s, seconds) - start_s - marker_s for start_s, end_s in passed)

    def common_name(self, label: str) -> str | None:
        return self.plan.models.species.common_names.get(label)

    @property
    def phases(self) -> list[Detection]:
        """By the time that each speaks of. The sort is stable, so a start stays before its end."""
        return sorted((each for each, _, _ in self._judged), key=lambda each: (each.end, each.label))

    @property
    def detections(self) -> list[FileDetection]:
        ends = (each for each, _, _ in self._judged if each.phase == "end")
        return sorted(map(self._detection, ends), key=lambda each: (each.start_s, each.label))

    @cached_property
    def bouts(self) -> list[Bout]:
        bouts: list[Bout] = []
        for each, table, rule in self._judged:
            if each.phase == "end":
                threshold = rule.lowest_threshold if each.possible else rule.threshold
                bouts += bouts_of(table, each, threshold, self.scored.rate_hz / 2)
        sure = [bout for bout in bouts if not bout.possible and bout.label in THREATS]
        bouts = [bout for bout in bouts if not (bout.possible and any(_overlap(bout, b) for b in sure))]
        return sorted(bouts, key=lambda bout: (bout.start_s, bout.label))

    @property
    def scores(self) -> dict[str, float | None]:
        """Each label's best logit. A threat that both listeners know gets the higher."""
        best: dict[str, float] = {}
        for table in self.scored.tables:
            for label, logit in zip(table.labels, table.scores.tolist(), strict=True):
                best[label] = max(logit, best.get(label, -math.inf))
        return _rounded(best.items())

    @property
    def hmm_scores(self) -> dict[str, float | None]:
        species = self.scored.tables[1]
        return _rounded(zip(species.labels, species.hmm_scores.tolist(), strict=True))

    @cached_property
    def _judged(self) -> list[tuple[Detection, EvidenceTable, Rule]]:
        if self.scored.error:
            return []
        lanes = zip(self._options.lanes(self.plan), self.scored.tables, strict=True)
        judged = {lane: self._judge(table, rules) for (lane, rules), table in lanes}
        first, second = judged.get(0, []), judged.get(1, [])
        stamp = self.scored.stamp
        absent = self.plan.out_of_season(stamp.date()) if stamp and second else frozenset()
        # A user's classifier may know a threat too, and one shot is one incident.
        ends = [each for each, _, _ in first if each.phase == "end" and not each.possible]
        twins = {
            (each.label, each.began)
            for each, _, _ in second
            if each.phase == "end"
            and any(each.label == end.label and each.began < end.end and end.began < each.end for end in ends)
        }
        return first + [
            row for row in second if row[0].label not in absent and (row[0].label, row[0].began) not in twins
        ]

    def _judge(
        self, table: EvidenceTable, rules: Mapping[str, Rule]
    ) -> list[tuple[Detection, EvidenceTable, Rule]]:
        wanted = (each for each in table.detections(rules) if self._options.possible or not each.possible)
        return [(each, table, rules[each.label]) for each in wanted]

    def _detection(self, end: Detection) -> FileDetection:
        start_s = self.seconds_at(end.start)
        return FileDetection(
            self.file,
            end.label,
            self.plan.kind_of(end.label),
            start_s,
            self.seconds_at(end.end),
            round(end.confidence, 4),
            self.time_at(start_s),
            self.common_name(end.label),
            end.count,
            None if end.hmm_score is None else round(end.hmm_score, 2),
            end.possible,
        )


def _overlap(one: Bout, other: Bout) -> bool:
    return one.label == other.label and one.start_s < other.end_s and other.start_s < one.end_s


def _rounded(scores: Iterable[tuple[str, float]]) -> dict[str, float | None]:
    return {label: round(value, 4) if math.isfinite(value) else None for label, value in scores}


def analyse(
    recordings: Iterable[str | Waveform],
    plan: Plan,
    options: AnalysisOptions,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Generator[FileResult, None, None]:
    """In the order given. `on_progress` gets each share of the recording in hand as it is done."""
    rules = [*plan.sound_rules.values(), *plan.species_rules.values()]
    floor = min([_LOWEST_KEPT, *(rule.lowest_threshold for rule in rules)])
    detectors = list(detectors_of(plan.models))
    # With the default among these, a higher threshold finds the same entries in the cache.
    shot, usual = (
        plan.sound_rules.get("gunshot", Rule(1)),
        plan.models.sounds_bundle.manifest.possible_thresholds,
    )
    timed_from = min(detectors[0].timed_from, usual.get("gunshot", 1), shot.lowest_threshold)
    detectors[0] = replace(detectors[0], timed_from=timed_from)
    named, given = itertools.tee(recordings)
    scored = score(
        (Excerpt(Path(each)) if isinstance(each, str) else each for each in given),
        [detectors[lane] for lane, _ in options.lanes(plan)],
        floor_logit=logit_of(floor),
        cache=options.cache,
        jobs=options.jobs,
        executor=options.executor,
        on_progress=on_progress,
    )
    with closing(scored):
        for result, each in zip(scored, named, strict=True):
            yield FileResult(each if isinstance(each, str) else None, result, plan, options)
