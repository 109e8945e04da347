"""The costly half of species work: tracks, HMM scores, and the CNN on the chosen windows."""

from dataclasses import dataclass

import numpy as np

from edge.audio.history import History
from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.species.cnn import Cnn
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.stage import TrackScorer
from edge.detectors.species.hmm.utterances import Utterance
from edge.detectors.species.salience import CELL
from edge.detectors.species.windows import REACH, ChosenWindow, WindowChooser
from edge.dsp.tracks.track import Track
from edge.dsp.tracks.tracker import Tracker
from edge.models.runner import Floats


@dataclass(frozen=True, slots=True)
class CnnOutput:
    """The CNN's view of one window."""

    probabilities: Floats
    """Of each species."""
    shares: Floats
    """The same, over their sum with the sounds to reject."""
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
        self._rest: Samples = np.empty(0, np.float32)
        self._history = History(REACH / RATE_HZ)
        self._chooser = WindowChooser()

    def push(self, samples: Samples) -> list[SpeciesStep]:
        samples = np.concatenate((self._rest, samples), dtype=np.float32)
        whole = len(samples) // CELL * CELL
        self._rest = samples[whole:]
        return [self._step(samples[at : at + CELL], last=False) for at in range(0, whole, CELL)]

    def flush(self) -> list[SpeciesStep]:
        step = self._step(self._rest, last=True)
        self._restart()
        return [step]

    def _step(self, samples: Samples, last: bool) -> SpeciesStep:
        self._now += len(samples)
        self._history.push(samples, self._now)
        tracks = self._tracker.push(samples) + (self._tracker.flush() if last else [])
        utterances = self._scorer.push(tracks, self._tracker.reported)
        if last:
            utterances += self._scorer.flush()
        windows = [(window, self._name(window)) for window in self._chooser.push(samples, tracks, last)]
        return SpeciesStep(self._now, last, windows, utterances, samples, tracks)

    def _name(self, window: ChosenWindow) -> CnnOutput | None:
        if self._cnn is None:
            self._chooser.refund(1)
            return None
        samples = self._history.between(window.start, window.end)
        of_all = self._cnn.probabilities(samples)
        probabilities = of_all[: self._species]
        self._chooser.refund(min(float(probabilities.sum()), 1))
        slope = samples[1:] - samples[:-1]
        shares = probabilities / (of_all.sum() + np.float32(1e-20))
        return CnnOutput(probabilities, shares, float(np.linalg.norm(slope)) + 1e-20)
