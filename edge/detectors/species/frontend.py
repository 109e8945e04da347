"""The costly half of species work: tracks, HMM scores, and the CNN on the chosen windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.audio.history import History
from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.detectors.species.cnn import Cnn
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.stage import TrackScorer
from edge.detectors.species.hmm.utterances import Utterance
from edge.detectors.species.salience import CELL
from edge.detectors.species.windows import REACH, ChosenWindow, WindowChooser
from edge.dsp.tracks.track import Track
from edge.dsp.tracks.tracker import Tracker


@dataclass(frozen=True, slots=True)
class CnnOutput:
    """The CNN's view of one window."""

    probabilities: Floats
    """Of each species."""
    rejected: float
    """The sum of those of the sounds to reject."""
    amplitude: float
    """Of the window's treble, which wind and traffic hardly touch."""


@dataclass(frozen=True, slots=True)
class SpeciesStep:
    """What became known by sample `now`."""

    now: int
    last: bool
    windows: list[tuple[ChosenWindow, CnnOutput | None]]
    utterances: list[Utterance]
    samples: Samples
    """The audio since the step before."""
    tracks: list[Track]


class SpeciesFrontend:
    """Works a `CELL` at a time, counted from sample 0, so that chunking cannot change a result."""

    def __init__(self, hmms: HmmSet, cnn: Cnn | None) -> None:
        self._species = len(hmms.labels)
        self._cnn = cnn
        if cnn:
            _ = cnn.embed  # A network that cannot be loaded fails now, and not at the first bird.
        self._tracker = Tracker()
        self._scorer = TrackScorer(hmms)
        self._restart()

    def _restart(self) -> None:
        self._now = 0
        self._cell: Samples = np.empty(CELL, np.float32)
        self._filled = 0
        self._history = History(REACH / RATE_HZ)
        # The thresholds of a format 1 bundle were set without spare windows.
        self._chooser = WindowChooser(spend_spare=bool(self._cnn and self._cnn.multi_label))

    def push(self, samples: Samples) -> list[SpeciesStep]:
        return self.push_each([samples])[0]

    def push_each(self, blocks: Sequence[Samples]) -> list[list[SpeciesStep]]:
        """The steps that each block completes."""
        cells = [self._cells_of(samples) for samples in blocks]
        steps = iter(self._steps([cell for each in cells for cell in each], last=False))
        return [[next(steps) for _ in each] for each in cells]

    def flush(self) -> list[SpeciesStep]:
        steps = self._steps([self._cell[: self._filled]], last=True)
        self._restart()
        return steps

    def _cells_of(self, samples: Samples) -> list[Samples]:
        cells = []
        while len(samples) >= (room := CELL - self._filled):
            self._cell[self._filled :], samples = samples[:room], samples[room:]
            cells.append(self._cell)
            self._cell, self._filled = np.empty(CELL, np.float32), 0
        self._cell[self._filled : self._filled + len(samples)] = samples
        self._filled += len(samples)
        return cells

    def _steps(self, cells: Sequence[Samples], last: bool) -> list[SpeciesStep]:
        """Each stage takes all the cells in turn, while its code and tables are in the processor's caches."""
        tracker, scorer = self._tracker, self._scorer
        found = [(tracker.push(cell) + (tracker.flush() if last else []), tracker.reported) for cell in cells]
        scored = scorer.push_each(found)
        if last:
            scored[-1] += scorer.flush()
        steps = []
        for cell, (tracks, _), utterances in zip(cells, found, scored, strict=True):
            self._now += len(cell)
            self._history.push(cell, self._now)
            windows = [(window, self._name(window)) for window in self._chooser.push(cell, tracks, last)]
            steps.append(SpeciesStep(self._now, last, windows, utterances, cell, tracks))
        return steps

    def _name(self, window: ChosenWindow) -> CnnOutput | None:
        if self._cnn is None:
            self._chooser.refund(1)
            return None
        samples = self._history.between(window.start, window.end)
        of_all = self._cnn.probabilities(samples)
        probabilities = of_all[: self._species]
        self._chooser.refund(min(float(probabilities.sum()), 1))
        slope = samples[1:] - samples[:-1]
        rejected = float(of_all[self._species :].sum())
        return CnnOutput(probabilities, rejected, float(np.linalg.norm(slope)) + 1e-20)
