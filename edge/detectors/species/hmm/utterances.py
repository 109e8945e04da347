"""Utterances: runs of about a second of track, judged together."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge.audio.samples import RATE_HZ
from edge.dsp.tracks.track import Floats, Track
from edge.dsp.tracks.tracker import STEP

UTTERANCE = RATE_HZ  # samples of track
TIME_OUT = 3 * RATE_HZ  # from the first track's start, so that a lone call is judged too


@dataclass(frozen=True, eq=False)
class Utterance:
    """Scored tracks. Each vector has one entry a species."""

    start: int
    end: int
    tracks: tuple[Track, ...]
    logliks: Floats  # per frame
    scores: Floats  # against the cohort, for this utterance alone
    pooled_logliks: Floats  # with the utterances that came shortly before
    trust: float  # 0 to 1, by how much song the pool holds
    pooled: Floats  # the pool's scores

    @property
    def band_hz(self) -> tuple[float, float]:
        lows, highs = zip(*(track.band_hz for track in self.tracks), strict=True)
        return min(lows), max(highs)


class Grouper:
    """Gathers the tracker's output into the tracks of each utterance."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._length = 0

    def push(self, tracks: Iterable[Track], reported: int = 0) -> list[list[Track]]:
        """`reported` is the tracker's own, and lets an utterance time out in silence."""
        groups = []
        for track in tracks:
            if self._is_over_by(track.reported):
                groups += self.flush()
            self._tracks.append(track)
            self._length += track.end - track.start
            if self._length >= UTTERANCE:
                groups += self.flush()
        if self._is_over_by(reported + STEP):
            groups += self.flush()
        return groups

    def flush(self) -> list[list[Track]]:
        groups = [self._tracks] if self._tracks else []
        self._tracks, self._length = [], 0
        return groups

    def _is_over_by(self, reported: int) -> bool:
        return bool(self._tracks) and reported > self._tracks[0].start + TIME_OUT + STEP


def group_tracks(tracks: Iterable[Track]) -> list[list[Track]]:
    """The utterances of one recording."""
    grouper = Grouper()
    return grouper.push(tracks) + grouper.flush()
