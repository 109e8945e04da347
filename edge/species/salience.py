"""How much each second of audio sounds like a call, in decibel-seconds over the noise floor."""

from dataclasses import dataclass

import numpy as np

from edge.audio.samples import RATE_HZ, Samples
from edge.tracks.track import Track

CELL = 24_576
"""Samples in the step by which species work advances: two of the tracker's, and half a window."""

_TRACK_CEILING_DB = 30.0
_BLOCK = 32
_FRAME = 512
_BURST_DB = (7.0, 25.0)
_BURST_WEIGHT = 0.5
# Bins of 375 Hz, gathered into bands of about an octave.
_BINS = np.arange(1, 21)
_BAND_OF_BIN = (np.searchsorted([3, 6, 11], _BINS, "right")[:, None] == np.arange(4)).astype(np.float32)
_TIME = np.arange(_BLOCK)[:, None] + 0.5
_BASIS = (np.cos(np.pi * _TIME * _BINS / _BLOCK) * np.sin(np.pi * _TIME / _BLOCK) ** 2).astype(np.float32)


@dataclass(slots=True)
class Cell:
    """What was heard in one `CELL` of samples."""

    salience: float = 0.0
    moment: float = 0.0
    """Salience times sample index, summed: over `salience`, the centre of the sound."""
    onset: int | None = None
    band_hz: tuple[float, float] | None = None
    _best_track: float = 0.0

    def add_track(self, track: Track) -> None:
        salience = track.duration_s * min(max(track.strength_db, 0), _TRACK_CEILING_DB)
        self._add(salience, (track.start + track.end) / 2, track.start)
        if salience > self._best_track:
            self._best_track, self.band_hz = salience, track.band_hz

    def add_bursts(self, samples: Samples, start: int) -> None:
        """Crows, jays, ducks and drumming leave few tracks, but they do lift a whole octave."""
        frames = len(samples) // _FRAME
        if not frames:
            return
        bins = samples[: frames * _FRAME].reshape(-1, _BLOCK) @ _BASIS
        power = (np.square(bins, out=bins) @ _BAND_OF_BIN).reshape(frames, _FRAME // _BLOCK, -1).sum(axis=1)
        floor = np.sort(power, axis=0)[frames // 6] + (1e-5 * power.max() + 1e-30)
        rise_db = 10 * np.log10((power / floor).max(axis=1) + 1e-9)
        heights = np.clip(rise_db, *_BURST_DB) - _BURST_DB[0]
        if total := float(heights.sum()):
            centre = start + _FRAME * (float(heights @ np.arange(frames)) / total + 0.5)
            first = start + _FRAME * int(np.argmax(heights >= heights.max() / 2))
            self._add(_BURST_WEIGHT * total * _FRAME / RATE_HZ, centre, first)

    def _add(self, salience: float, centre: float, onset: int) -> None:
        self.salience += salience
        self.moment += salience * centre
        self.onset = onset if self.onset is None else min(self.onset, onset)
