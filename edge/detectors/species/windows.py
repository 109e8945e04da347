"""Choosing the few windows that are worth a network's time."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.species.features import WINDOW
from edge.detectors.species.salience import CELL, Cell
from edge.dsp.tracks.track import Track

REACH = 5 * CELL
"""A window begins at most this long before the audio that it is chosen with ends."""

_LEAST_SALIENCE = 0.25
# A window costs one token. A recognised bird pays most of it back, so that song is followed closely
# while a night of insects gets one window in `_SECONDS_A_TOKEN`.
_SECONDS_A_TOKEN = 12.0
_MOST_TOKENS = 8.0
_REFUND = 0.9
# The last tokens are kept for sounds that stand out from what has been usual.
_RESERVE = 3.0
_USUAL_CELLS = 20
# Tokens over this are spent on windows between the others and on fainter sound, and are not paid back.
_SPARE_ABOVE = 5.0
_LEAST_SHIFT = WINDOW // 4


@dataclass(frozen=True, slots=True)
class ChosenWindow:
    """Times are sample indices. Only a stream shorter than `WINDOW` gives a shorter one."""

    start: int
    end: int
    onset: int
    salience: float
    band_hz: tuple[float, float] | None


class WindowChooser:
    """Centres windows on sound, no faster than a token bucket in sample time allows."""

    def __init__(self, spend_spare: bool = True) -> None:
        self._spare_above = _SPARE_ABOVE if spend_spare else math.inf
        self._cells: deque[Cell] = deque()
        self._heard = 0
        self._first_cell = 0
        self._tokens = _MOST_TOKENS
        self._usual = 0.0
        self._last_start, self._last_was_spare = -WINDOW, False

    def push(self, samples: Samples, tracks: Iterable[Track], last: bool) -> Iterator[ChosenWindow]:
        """Take one `CELL` of samples, or fewer if they are the `last`, and the tracks reported in it."""
        cell = Cell()
        cell.add_bursts(samples, self._heard)
        self._cells.append(cell)
        self._heard += len(samples)
        self._tokens = min(self._tokens + len(samples) / RATE_HZ / _SECONDS_A_TOKEN, _MOST_TOKENS)
        for track in tracks:
            index = (track.start + track.end) // 2 // CELL - self._first_cell
            self._cells[min(max(index, 0), len(self._cells) - 1)].add_track(track)
        if last:
            self._cells.append(Cell())
        # Tracks come late, so the newest cell is not yet complete.
        while len(self._cells) > (1 if last else 2):
            first, second = self._cells.popleft(), self._cells[0]
            centred = self._centred(first, second)
            if window := centred or self._spare(first, second):
                self._tokens -= 1
                self._last_start, self._last_was_spare = window.start, not centred
                self._cells[0] = Cell() if centred else second
                yield window
            self._first_cell += 1

    def refund(self, recognised: float) -> None:
        """`recognised`, from 0 to 1: how surely the last window held one of our species."""
        self._tokens += 0 if self._last_was_spare else _REFUND * recognised

    def _centred(self, first: Cell, second: Cell) -> ChosenWindow | None:
        salience = first.salience + second.salience
        self._usual += (salience - self._usual) / _USUAL_CELLS
        needed = max(_LEAST_SALIENCE, self._usual * (_RESERVE - self._tokens))
        # A sound that has barely begun is better caught by the next pair of cells.
        if self._tokens < 1 or salience < needed or first.onset is None or first.salience < salience / 8:
            return None
        centre = round((first.moment + second.moment) / salience)
        start = max(min(centre - WINDOW // 2, self._heard - WINDOW), (self._first_cell - 2) * CELL, 0)
        return self._window(start, first, second)

    def _spare(self, first: Cell, second: Cell) -> ChosenWindow | None:
        start = max(min(self._first_cell * CELL, self._heard - WINDOW), 0)
        shift, sound = start - self._last_start, first.salience + second.salience > 0
        wanted = shift >= _LEAST_SHIFT and (sound or (shift < WINDOW and not self._last_was_spare))
        return self._window(start, first, second) if wanted and self._tokens >= self._spare_above else None

    def _window(self, start: int, first: Cell, second: Cell) -> ChosenWindow:
        end = min(start + WINDOW, self._heard)
        louder, softer = (first, second) if first.salience > second.salience else (second, first)
        track = louder.best_track or softer.best_track
        onset = min(max((second.onset or 0) if first.onset is None else first.onset, start), end)
        return ChosenWindow(
            start, end, onset, first.salience + second.salience, track.band_hz if track else None
        )
