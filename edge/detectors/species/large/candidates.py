"""The stretches of audio that the large model might hear: how clear each is, and what it sounds like."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ, Floats
from edge.detectors.species.frontend import SpeciesStep
from edge.dsp.logmel import MelPower, MelSettings
from edge.dsp.tracks.track import Track

_MEL = MelSettings(frame=512, hop=512, bands=32, low_hz=150.0, high_hz=11_000.0)
_HOP, _FRAMES, _MARGIN = 24, 70, 35  # in frames: 0.5 s, 1.5 s, and as much again round it for the floor
_FLOOR_FRAMES = 46  # on each side: the margin, and a quarter that lies within the candidate
_OVER_FLOOR_DB = 8.0  # noise itself reaches this far over its lower quarter
_LEAST_RISE_DB, _LEAST_TONE = 2.5, 0.5
_RUMBLE_BANDS = 4
_TRACK_CEILING_DB = 30.0
# Steady noise is heard only when nothing else is on offer.
_STEADY = 1e-3


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """Times are sample indices."""

    start: int
    end: int
    clarity: float
    """About the chance that a model can name something in it. 0 for digital silence."""
    timbre: Floats
    """A unit vector: which bands rise over the floor, and where the power of what rises lies."""
    floor_db: Floats


class CandidateFinder:
    """Gives a candidate of 1.5 s for every half second of one stream."""

    def __init__(self) -> None:
        self._mel = MelPower(_MEL)
        self._power = np.empty((0, _MEL.bands), np.float32)
        self._first = 0  # the frame that `_power` starts with
        self._next = 0
        self._tracks: deque[tuple[int, float]] = deque()

    def push(self, step: SpeciesStep) -> list[Candidate]:
        parts = [self._power, self._mel.push(step.samples), *([self._mel.flush()] if step.last else [])]
        self._power = np.concatenate(parts)
        self._tracks.extend(((track.start + track.end) // 2, _tone(track)) for track in step.tracks)
        frames, found = self._first + len(self._power), []
        limit = max(frames - _FRAMES + _HOP, min(frames, 1)) if step.last else frames - _FRAMES - _MARGIN
        while self._next < limit:
            found.append(self._describe(max(min(self._next, frames - _FRAMES), 0), step.now))
            self._next += _HOP
        first = max(self._next - _HOP - _MARGIN, 0)
        self._power, self._first = self._power[first - self._first :], first
        while self._tracks and self._tracks[0][0] < first * _MEL.hop:
            self._tracks.popleft()
        return found

    def _describe(self, frame: int, now: int) -> Candidate:
        at, start, end = frame - self._first, frame * _MEL.hop, min((frame + _FRAMES) * _MEL.hop, now)
        power = self._power[at : at + _FRAMES]
        # The louder of the floors before and after, or the edge of a gust or a chorus would pass for a call.
        before, after = self._power[max(at - _MARGIN, 0) :], self._power[: at + _FRAMES + _MARGIN]
        sides = np.array([before[:_FLOOR_FRAMES], after[-_FLOOR_FRAMES:]])
        rank = sides.shape[1] // 4
        floor = np.partition(sides, rank, axis=1)[:, rank].max(axis=0) + 1e-6 * power.max() + 1e-30
        rise_db = np.maximum(10 * np.log10(power / floor + 1e-9) - _OVER_FLOOR_DB, 0)
        mean = power.mean(axis=0)
        excess = np.maximum(mean - 2.5 * floor, 0)
        tone = sum(tone for middle, tone in self._tracks if start <= middle < end)
        peak_db = float(np.sort(rise_db.max(axis=1))[-_FRAMES // 7 :].mean())
        if peak_db < _LEAST_RISE_DB and tone < _LEAST_TONE:
            clarity = _STEADY * bool(power.any())
        else:
            # Fitted to whether BirdNET 2.4 names anything, on focal and field recordings.
            share = float(excess[_RUMBLE_BANDS:].sum() / (mean.sum() + 1e-30))
            area = math.log(rise_db.mean() + 0.05)
            clarity = 1 / (1 + math.exp(1.45 - 0.1 * math.log1p(2 * tone) - 0.45 * area - 1.4 * share))
        timbre = _unit(np.concatenate((_unit(rise_db.mean(axis=0)), _unit(np.sqrt(excess)))))
        return Candidate(start, end, clarity, timbre, 10 * np.log10(floor))


def _tone(track: Track) -> float:
    """In decibel-seconds."""
    return (track.end - track.start) / RATE_HZ * min(max(track.strength_db, 0), _TRACK_CEILING_DB)


def _unit(vector: Floats) -> Floats:
    unit: Floats = vector / (np.linalg.norm(vector) + np.float32(1e-18))
    return unit
