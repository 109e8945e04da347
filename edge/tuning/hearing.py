"""Plays recordings to the node's listeners once, and keeps what any threshold could turn into an alert."""

import hashlib
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.audio.files import Recording, recordings_under
from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.evidence import Evidence
from edge.pipeline.incidents import logit_of
from edge.pipeline.lanes import Lane, Pipeline
from edge.system.errors import InputError
from edge.system.storage import write_atomically
from edge.system.workers import on_all_cores
from edge.tuning.targets import Target

HIT = np.dtype([("start", np.int64), ("end", np.int64), ("onset", np.int64), ("logit", np.float32)])
Hits = NDArray[np.void]

_CACHE_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Heard:
    """One recording, as one target's listener heard it."""

    path: Path
    hits: Hits
    length: int
    live_s: float
    """Its length without digital silence: a dead microphone proves nothing."""
    started_s: float | None = None
    """Unix time, if the recorder noted it."""


def find_recordings(paths: Iterable[Path], leave_out: Path) -> list[Path]:
    """Each recording once, however often it is named; none from the folder `leave_out`."""
    found: dict[Path, None] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no recording or folder at {path}")
        files = recordings_under(path) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no recordings; WAV, FLAC, Ogg, Opus, MP3 and AIFF can be read")
        found |= dict.fromkeys(file.resolve() for file in files)
    return [path for path in found if not path.is_relative_to(leave_out.resolve())]


def hear_all(
    paths: Sequence[Path], targets: Sequence[Target], cache: Path
) -> tuple[dict[str, list[Heard]], list[str]]:
    """What each target's listener heard, by label, and a line about each faulty file."""
    cache.mkdir(parents=True, exist_ok=True)
    results = on_all_cores(partial(_hear_one, targets=targets, cache=cache), paths, "Listening")
    heard = {
        target.label: [each[index] for each, _ in results if each] for index, target in enumerate(targets)
    }
    return heard, [fault for _, fault in results if fault]


def _hear_one(path: Path, targets: Sequence[Target], cache: Path) -> tuple[list[Heard], str | None]:
    """For each target, unless the file cannot be read; and what is wrong with the file."""
    try:
        with Recording(path) as recording:
            started_s = recording.started.timestamp() if recording.started else None
            stores = [cache / _cache_name(path, target) for target in targets]
            if not all(store.exists() for store in stores):
                _listen(recording, targets, stores)
    except InputError as error:
        return [], f"Left out {error}"
    heard = []
    for store in stores:
        with np.load(store) as kept:
            length, live_s, damage = int(kept["length"]), int(kept["live"]) / RATE_HZ, str(kept["damage"])
            heard.append(Heard(path, kept["hits"], length, live_s, started_s))
    if damage:
        return heard, f"{path}: {damage}; what could be read was used"
    return heard, None if live_s else f"{path} is completely silent, and does not count as listening time"


def _cache_name(path: Path, target: Target) -> str:
    stat = path.stat()
    key = (_CACHE_FORMAT, path, stat.st_size, stat.st_mtime_ns, target.model, target.label, target.lowest)
    return f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.npz"


def _listen(recording: Recording, targets: Sequence[Target], stores: Sequence[Path]) -> None:
    hits: dict[str, list[tuple[int, int, int, float]]] = {target.label: [] for target in targets}
    live = 0

    def keep(wanted: Sequence[Target], evidence: list[Evidence]) -> None:
        for target in wanted:
            index, floor = target.listener.labels.index(target.label), np.float32(logit_of(target.lowest))
            hits[target.label] += [
                (e.start, e.end, e.onset, e.logits[index]) for e in evidence if e.logits[index] >= floor
            ]

    def count_live(samples: Samples, _position: int) -> None:
        nonlocal live
        live += len(samples) * bool(samples.any())

    lanes = []
    for listener in dict.fromkeys(target.listener for target in targets):
        lanes.append(Lane(listener, {}))
        lanes[-1].on_evidence = partial(keep, [target for target in targets if target.listener is listener])
    pipeline = Pipeline(lanes)
    pipeline.on_samples = count_live
    for frames in recording.blocks():
        pipeline.push(frames, recording.rate_hz)
    pipeline.flush()

    for target, store in zip(targets, stores, strict=True):
        buffer, rows = io.BytesIO(), np.array(hits[target.label], HIT)
        np.savez(buffer, hits=rows, length=pipeline.position, live=live, damage=recording.damage or "")
        write_atomically(store, buffer.getvalue())
