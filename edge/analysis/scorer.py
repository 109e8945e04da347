"""The one way to play recordings to listeners: in order, on all cores, and never twice."""

import contextlib
import functools
import hashlib
import io
import itertools
import json
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from edge.analysis.cache import EvidenceCache, default_folder
from edge.analysis.evidence_table import LOGIT_ROW, ROUND_ROW, WINDOW_ROW, EvidenceTable
from edge.analysis.segments import (
    Coverage,
    Detector,
    Excerpt,
    Played,
    PlayTask,
    Segment,
    Waveform,
    play_each,
    play_or_explain,
    split,
)
from edge.audio.files import Recording
from edge.audio.triggered import Marker
from edge.system.errors import InputError
from edge.system.workers import in_parallel

__all__ = ["Detector", "EvidenceTable", "Excerpt", "ScoredAudio", "Waveform", "score"]

# Less audio than this is done before a worker could start.
_WORTH_WORKERS_S = 600
# A trip to a worker costs as much as a few seconds of audio, so short files travel together.
_LEAST_BATCH_S = 60
_UNKNOWN_LENGTH_S = 10
_LONGEST_S = 100 * 86_400
_FINGERPRINT_BYTES = 4096
_STORED = (WINDOW_ROW, LOGIT_ROW, ROUND_ROW, np.dtype("<f4"), np.dtype("<f4"))
_LAYOUT = str(_STORED)


@dataclass(frozen=True, eq=False)
class ScoredAudio:
    audio: Excerpt | Waveform
    error: str | None = None
    """Why it could not be read at all. It then has no tables."""
    tables: tuple[EvidenceTable, ...] = ()
    """One for each detector."""
    coverage: Coverage = field(default_factory=Coverage)
    stamp: datetime | None = None
    """As `Recording` gives them."""
    markers: Sequence[Marker] = ()
    rate_hz: int = 0


@dataclass(frozen=True, eq=False)
class _Job:
    header: ScoredAudio
    seconds: float = 0
    segments: Sequence[Segment] = ()
    identity: str | None = None
    missing: list[list[Detector]] = field(default_factory=list)
    """For each segment, the detectors whose evidence is not in the cache."""


def score(
    audio: Iterable[Excerpt | Waveform],
    detectors: Sequence[Detector],
    *,
    floor_logit: float = -math.inf,
    cache: Path | bool = True,
    jobs: int | None = None,
    executor: Executor | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Generator[ScoredAudio, None, None]:
    """Each item is a stream of its own. `cache` is a folder, or True for the user's own.

    `on_progress` gets each share of the item in hand as it is done.
    """
    folder = cache if isinstance(cache, Path) else default_folder() if cache else None
    with contextlib.closing(EvidenceCache(folder)) as store:
        evidence = _StoredEvidence(store, detectors, floor_logit)
        planned = (evidence.with_missing(_job(each)) for each in audio)
        # Looking ahead for work would hold every finished job of a resumed run.
        for job in planned:
            if any(job.missing):
                break
            yield _gather(job, evidence, iter(()), on_progress)
        else:
            return
        in_hand, ahead = itertools.tee(itertools.chain([job], planned))
        fresh = _play_missing(ahead, floor_logit, jobs, executor)
        with contextlib.closing(fresh):
            for job in in_hand:
                yield _gather(job, evidence, fresh, on_progress)


def _job(audio: Excerpt | Waveform) -> _Job:
    if isinstance(audio, Waveform):
        seconds = _UNKNOWN_LENGTH_S if callable(audio.samples) else len(audio.samples) / audio.rate_hz
        return _Job(ScoredAudio(audio, rate_hz=audio.rate_hz), seconds, split(audio, seconds), audio.key)
    try:
        with Recording(audio.path) as recording:
            seconds = min(recording.duration_s, audio.end_s or math.inf) - audio.start_s
            header = ScoredAudio(
                audio, stamp=recording.stamp, markers=recording.markers, rate_hz=recording.rate_hz
            )
        if seconds > _LONGEST_S:
            raise InputError(
                f"{audio.path}: its header claims {seconds / 86_400:.0f} days; split or convert it"
            )
        # A worker elsewhere has another working folder.
        located = replace(audio, path=audio.path.absolute())
        identity = f"{_fingerprint(audio.path)} {float(audio.start_s)} {audio.end_s}"
    except InputError as error:
        return _Job(ScoredAudio(audio, str(error)))
    except OSError as error:
        return _Job(ScoredAudio(audio, f"{audio.path}: {error.strerror}"))
    return _Job(header, seconds, split(located, seconds), identity)


def _fingerprint(path: Path) -> str:
    """Two cards mounted in turn can hold files of one name, size and date."""
    status = path.stat()
    with path.open("rb") as file:
        sample = file.read(_FINGERPRINT_BYTES)
        file.seek(status.st_size // 2)
        sample += file.read(_FINGERPRINT_BYTES)
    return ascii(
        (str(path.resolve()), status.st_size, status.st_mtime_ns, hashlib.sha256(sample).hexdigest())
    )


def _play_missing(
    jobs_ahead: Iterator[_Job], floor_logit: float, jobs: int | None, executor: Executor | None
) -> Generator[Played, None, None]:
    timed = (
        (job.seconds / len(job.segments), (segment, missing, floor_logit))
        for job in jobs_ahead
        for segment, missing in zip(job.segments, job.missing, strict=True)
        if missing
    )
    first, seconds = [], 0.0
    while seconds < _WORTH_WORKERS_S and (task := next(timed, None)):
        first.append(task)
        seconds += task[0]
    jobs = jobs if seconds >= _WORTH_WORKERS_S else 1
    batches = _batched(itertools.chain(first, timed), _LEAST_BATCH_S if executor or jobs != 1 else 0)
    played = in_parallel(play_each, batches, jobs, executor)
    with contextlib.closing(played):
        yield from itertools.chain.from_iterable(played)


def _batched(timed: Iterable[tuple[float, PlayTask]], least_s: float) -> Iterator[list[PlayTask]]:
    batch, batch_s = [], 0.0
    for seconds, task in timed:
        batch.append(task)
        batch_s += max(seconds, 1)
        if batch_s >= least_s:
            yield batch
            batch, batch_s = [], 0.0
    if batch:
        yield batch


class _StoredEvidence:
    """The cache, by segment and detector."""

    def __init__(self, cache: EvidenceCache, detectors: Sequence[Detector], floor_logit: float) -> None:
        self.detectors, self.floor_logit, self._cache = detectors, floor_logit, cache
        self._labels = {}
        for detector in detectors:
            listener = detector.take()
            self._labels[detector.version] = listener.labels
            detector.give_back(listener)

    def with_missing(self, job: _Job) -> _Job:
        missing = [
            [
                each
                for each in self.detectors
                if not job.identity or self._key(job, at, each) not in self._cache
            ]
            for at in job.segments
        ]
        return replace(job, missing=missing)

    def put(
        self, job: _Job, at: Segment, detector: Detector, coverage: Coverage, table: EvidenceTable
    ) -> None:
        # A card that fails to read now may read the next time.
        if job.identity and not coverage.partial:
            arrays = (table.windows, table.entries, table.rounds, table.scores, table.hmm_scores)
            head = json.dumps([[array.nbytes for array in arrays], astuple(coverage)]).encode()
            body = b"".join(array.tobytes() for array in arrays)
            self._cache.put(self._key(job, at, detector), head + b"\n" + body)

    def get(self, job: _Job, at: Segment, detector: Detector) -> tuple[Coverage, EvidenceTable] | None:
        if (stored := self._cache.get(self._key(job, at, detector))) is None:
            return None
        file = io.BytesIO(stored)
        sizes, coverage = json.loads(file.readline())
        arrays = [np.frombuffer(file.read(size), row) for size, row in zip(sizes, _STORED, strict=True)]
        return Coverage(*coverage), EvidenceTable(self._labels[detector.version], *arrays)

    def _key(self, job: _Job, at: Segment, detector: Detector) -> bytes:
        segment = (job.identity, at.first_s, at.owned_s)
        timed_from = detector.times_rounds and detector.timed_from
        parts = (segment, detector.version, timed_from, self.floor_logit, _LAYOUT)
        return hashlib.sha256(ascii(parts).encode()).digest()[:16]


def _gather(
    job: _Job,
    evidence: _StoredEvidence,
    fresh: Iterator[Played],
    on_progress: Callable[[float], None],
) -> ScoredAudio:
    if job.header.error:
        on_progress(1)
        return job.header
    coverages, rows, error = [], [], None
    for segment, missing in zip(job.segments, job.missing, strict=True):
        found = {each: evidence.get(job, segment, each) for each in evidence.detectors if each not in missing}
        played = next(fresh) if missing else None
        if None in found.values():  # It has just made room for newer evidence.
            missing = list(evidence.detectors)
            played = play_or_explain((segment, missing, evidence.floor_logit))
        if isinstance(played, str):
            error = played
            on_progress(1 / len(job.segments))
            continue
        if played:
            for detector, table in zip(missing, played[1], strict=True):
                evidence.put(job, segment, detector, played[0], table)
                found[detector] = (played[0], table)
        pairs = [pair for each in evidence.detectors if (pair := found[each])]
        coverages.append(pairs[0][0])
        rows.append([table for _, table in pairs])
        on_progress(1 / len(job.segments))
    coverage = functools.reduce(Coverage.then, coverages, Coverage())
    if error or not coverage.end_s:
        name = job.header.audio.path if isinstance(job.header.audio, Excerpt) else "the array"
        return replace(job.header, error=error or f"{name}: {coverage.damage or 'it holds no audio'}")
    tables = tuple(EvidenceTable.joined(parts) for parts in zip(*rows, strict=True))
    return replace(job.header, tables=tables, coverage=coverage)
