"""The unit of the scorer's work: some minutes of audio, played through the streaming pipeline."""

import hashlib
import inspect
import itertools
import logging
import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

import numpy as np

from edge.analysis.evidence_table import EvidenceCollector, EvidenceTable
from edge.audio.conditioner import block_frames
from edge.audio.files import Recording
from edge.audio.samples import RATE_HZ, Frames, Samples
from edge.detectors.evidence import Evidence, Listener
from edge.detectors.species.listener import SpeciesListener
from edge.pipeline.lanes import Lane, Pipeline
from edge.system.errors import InputError

log = logging.getLogger(__name__)

# Every listener's step divides this, so a segment's windows fall where an unbroken stream's would.
_GRID_S = 384
LEAD_IN_S = 24
"""Heard before a segment, to fill the listeners' memory."""
RUN_OUT_S = 8
"""Heard after it, since a window is judged with what follows."""
TIMED_FROM = 0.1
"""The confidence from which a shot's rounds are timed. Timing a window costs as much as hearing 2 s."""
_LONGEST_UNCUT_S = 640
_SHORTEST_S = 64
_MOST_GRID_STEPS = 4
_MOST_LISTENERS = 4
# Listeners that take turns at every block evict each other from the processor's caches.
_SPECIES_BATCH_S = 16
_BLOCK = block_frames(RATE_HZ)
_FULL_SCALE = {"uint8": 2**7, "int8": 2**7, "int16": 2**15, "int32": 2**31}

_this_thread = threading.local()


@dataclass(frozen=True)
class Detector:
    """A listener that any process can build for itself."""

    build: Callable[[], Listener]
    """Must pickle, as `partial(SoundListener, bundle)` does."""
    version: str
    """Differs whenever the evidence may."""
    times_rounds: bool = True
    """Finding each shot's onsets is costly, and scores alone do not need it."""
    timed_from: float = TIMED_FROM

    @classmethod
    def of(cls, build: Callable[[], Listener], model: str, built: Listener | None = None) -> Self:
        """`model` names the weights and settings. The listener's source code is added to it here.

        `built` saves this process from building another.
        """
        listener = built or build()
        detector = cls(build, f"{type(listener).__name__} {model} {_source_digest(type(listener))}")
        _keep(detector.version, listener)
        return detector

    def take(self) -> Listener:
        """For this thread alone, until `give_back`. One that is left mid-stream is never used again."""
        listener: Listener | None = vars(_this_thread).pop(self.version, None)
        return listener or self.build()

    def give_back(self, listener: Listener) -> None:
        _keep(self.version, listener)


def _keep(version: str, listener: Listener) -> None:
    listeners = vars(_this_thread)
    listeners[version] = listener
    if len(listeners) > _MOST_LISTENERS:
        del listeners[next(iter(listeners))]


@cache
def _source_digest(kind: type) -> str:
    """Of the listener's package and the signal processing under it."""
    own, package = Path(inspect.getfile(kind)), Path(__file__).parents[1]
    sources = (
        [*own.parent.rglob("*.py"), *own.parent.rglob("*.json")] if own.is_relative_to(package) else [own]
    )
    sources += [*(package / "dsp").rglob("*.py"), package / "audio/conditioner.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:12]


@dataclass(frozen=True)
class Excerpt:
    """A file, or a part of it that is heard as a stream of its own. Times then count from `start_s`."""

    path: Path
    start_s: float = 0
    end_s: float | None = None


@dataclass(frozen=True, eq=False)
class Waveform:
    """Audio of shape (n,) or (n, channels), or a function with which a worker makes it."""

    samples: Frames | Callable[[], Frames]
    rate_hz: int = RATE_HZ
    key: str | None = None
    """Names exactly this audio. Without one, its evidence is not cached."""


@dataclass(frozen=True)
class Segment:
    """`audio` begins `first_s` into the recording. Only windows that end within `owned_s` are kept."""

    audio: Excerpt | Waveform
    first_s: int = 0
    owned_s: tuple[float, float] = (-math.inf, math.inf)


@dataclass(frozen=True)
class Coverage:
    """How much of a recording, or of a segment's own share of it, could be heard."""

    end_s: float = 0
    live_s: float = 0
    """Without gaps and digital silence: a dead microphone proves nothing."""
    damage: str | None = None
    partial: bool = False

    def then(self, later: Self) -> Self:
        damage = later.damage if later.partial else self.damage or later.damage
        end_s, live_s = max(self.end_s, later.end_s), self.live_s + later.live_s
        return replace(self, end_s=end_s, live_s=live_s, damage=damage, partial=self.partial or later.partial)


PlayTask = tuple[Segment, Sequence[Detector], float]
Played = tuple[Coverage, list[EvidenceTable]] | str
"""What `play` gives, or why it could not."""


def split(audio: Excerpt | Waveform, seconds: float) -> list[Segment]:
    """The cuts follow from the length alone, so the number of workers cannot change a result.

    Segments are long at first, so that little is heard twice, and short at the end, so that workers
    finish together. The last runs to the end of the audio, even if `seconds` was too low a guess.
    """
    starts_s = [0]
    while seconds > _LONGEST_UNCUT_S:
        left_s = seconds - starts_s[-1]
        step_s = _GRID_S * min(max(round(left_s / 3 / _GRID_S), 1), _MOST_GRID_STEPS)
        if left_s < step_s + _SHORTEST_S:
            break
        starts_s.append(starts_s[-1] + step_s)
    seams_s = [-math.inf, *(start_s + LEAD_IN_S for start_s in starts_s[1:]), math.inf]
    return [
        Segment(_part(audio, start_s, owned_s[1] + RUN_OUT_S), start_s, owned_s)
        for start_s, owned_s in zip(starts_s, itertools.pairwise(seams_s), strict=True)
    ]


def _part(audio: Excerpt | Waveform, start_s: int, end_s: float) -> Excerpt | Waveform:
    if isinstance(audio, Excerpt):
        return Excerpt(
            audio.path, audio.start_s + start_s, audio.end_s if end_s == math.inf else audio.start_s + end_s
        )
    if callable(audio.samples):
        return audio
    end = int(min(end_s * audio.rate_hz, sys.maxsize))
    return replace(audio, samples=audio.samples[start_s * audio.rate_hz : end])


def play(
    segment: Segment, detectors: Sequence[Detector], floor_logit: float
) -> tuple[Coverage, list[EvidenceTable]]:
    """A table for each detector. Raises InputError if the file cannot be opened."""
    audio = segment.audio
    if isinstance(audio, Waveform):
        return _play(segment, _blocks_of(audio), audio.rate_hz, detectors, floor_logit)
    with Recording(audio.path) as recording:
        blocks = recording.blocks_after_gaps(audio.start_s, audio.end_s, block_s=2)
        coverage, tables = _play(segment, blocks, recording.rate_hz, detectors, floor_logit)
    if coverage.end_s or recording.partial:
        coverage = replace(coverage, damage=recording.damage, partial=recording.partial)
    return coverage, tables


def _blocks_of(waveform: Waveform) -> Iterator[tuple[float, Frames]]:
    samples = waveform.samples() if callable(waveform.samples) else waveform.samples
    full_scale = _FULL_SCALE.get(samples.dtype.name, 1)
    for at in range(0, len(samples), waveform.rate_hz):
        block = samples[at : at + waveform.rate_hz]
        yield 0, np.divide(block, full_scale, dtype=np.float32).reshape(len(block), -1)


def _play(
    segment: Segment,
    blocks: Iterator[tuple[float, Frames]],
    rate_hz: int,
    detectors: Sequence[Detector],
    floor_logit: float,
) -> tuple[Coverage, list[EvidenceTable]]:
    low, high = (edge_s * RATE_HZ for edge_s in segment.owned_s)
    first = offset = segment.first_s * RATE_HZ
    live = 0.0

    def count_live(samples: Samples, position: int) -> None:
        nonlocal live
        if (len(samples) and samples[0]) or samples.any():
            live += max(min(first + position, high) - max(first + position - len(samples), low), 0)

    def collect(lane: Lane, collector: EvidenceCollector, evidence: list[Evidence]) -> None:
        for each in evidence:
            if low < each.end + offset <= high:
                collector.push(each, offset, first + lane.reached - _BLOCK)

    listeners, lanes, collectors = [detector.take() for detector in detectors], [], []
    for detector, listener in zip(detectors, listeners, strict=True):
        lane = Lane(listener, {}, _SPECIES_BATCH_S if isinstance(listener, SpeciesListener) else 0)
        if segment.first_s and isinstance(listener, SpeciesListener):
            listener.drop_savings()  # The recording's first segment has had them.
        if detector.times_rounds:
            lane.timed_from = detector.timed_from
        collectors.append(EvidenceCollector(listener.labels, floor_logit))
        lane.on_evidence = partial(collect, lane, collectors[-1])
        lanes.append(lane)
    pipeline = Pipeline(lanes)
    pipeline.on_samples = count_live
    for gap_s, frames in blocks:
        if gap_s:
            pipeline.skip(gap_s)
            offset = first + pipeline.position
        pipeline.push(frames, rate_hz)
    pipeline.flush()
    for detector, listener, lane in zip(detectors, listeners, lanes, strict=True):
        detector.give_back(listener)
        lane.on_evidence = None  # The cycle would keep its buffers until a full collection.
    end_s = (first + pipeline.position) / RATE_HZ if pipeline.position else 0
    return Coverage(end_s, live / RATE_HZ), [collector.table() for collector in collectors]


def play_or_explain(task: PlayTask) -> Played:
    """One bad file never stops the rest, even if it trips a decoder or a listener."""
    audio = task[0].audio
    try:
        return play(*task)
    except InputError as error:
        return str(error)
    except Exception as error:
        if not isinstance(audio, Excerpt):
            raise
        log.debug("%s", audio.path, exc_info=True)
        return f"{audio.path}: it could not be analysed ({error!r})"


def play_each(tasks: Sequence[PlayTask]) -> list[Played]:
    return [play_or_explain(task) for task in tasks]
