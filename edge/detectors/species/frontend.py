"""The costly half of species work: tracks, HMM scores, and the CNN on the chosen windows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge.audio.samples import Samples
from edge.detectors.species.cnn import Cnn
from edge.detectors.species.hmm.models import HmmSet
from edge.detectors.species.hmm.stage import TrackScorer
from edge.detectors.species.hmm.utterances import Utterance
from edge.detectors.species.salience import CELL
from edge.detectors.species.tape import Tape
from edge.detectors.species.windows import REACH, Window, WindowChooser
from edge.dsp.tracks.tracker import Tracker
from edge.models.runner import Floats


@dataclass(frozen=True, slots=True)
class Opinion:
    """The CNN's view of one window."""

    probabilities: Floats
    """Of each species. What they leave of one went to other sounds."""
    amplitude: float
    """Of the window's treble, which wind and traffic hardly touch."""


@dataclass(frozen=True, slots=True)
class Heard:
    """What became known by sample `now`."""

    now: int
    last: bool
    windows: list[tuple[Window, Opinion | None]]
    utterances: list[Utterance]


class Ear:
    """Works a `CELL` at a time, counted from sample 0, so that chunking cannot change a result.

    `push` and `flush` are generators: `tape` holds the audio up to the `Heard` just given.
    """

    def __init__(self, hmms: HmmSet, cnn: Cnn | None, more_tape: int = 0) -> None:
        self.tape = Tape(REACH + more_tape)
        self._species = len(hmms.labels)
        self._cnn = cnn
        if cnn:
            _ = cnn.embed  # A network that cannot be loaded fails now, and not at the first bird.
        self._tracker = Tracker()
        self._scorer = TrackScorer(hmms)
        self._chooser = WindowChooser()

    def push(self, samples: Samples) -> Iterator[Heard]:
        while len(samples):
            samples = samples[self.tape.record(samples) :]
            if self.tape.position % CELL == 0:
                yield self._hear(CELL, last=False)

    def flush(self) -> Iterator[Heard]:
        yield self._hear(self.tape.position % CELL, last=True)
        self.tape.position = 0
        self._chooser = WindowChooser()

    def _hear(self, length: int, last: bool) -> Heard:
        now = self.tape.position
        samples = self.tape.cut(now - length, now)
        tracks = self._tracker.push(samples) + (self._tracker.flush() if last else [])
        utterances = self._scorer.push(tracks, self._tracker.reported)
        if last:
            utterances += self._scorer.flush()
        windows = [(window, self._name(window)) for window in self._chooser.push(samples, tracks, last)]
        return Heard(now, last, windows, utterances)

    def _name(self, window: Window) -> Opinion | None:
        if self._cnn is None:
            self._chooser.refund(1)
            return None
        samples = self.tape.cut(window.start, window.end)
        probabilities = self._cnn.probabilities(samples)[: self._species]
        self._chooser.refund(float(probabilities.sum()))
        slope = samples[1:] - samples[:-1]
        return Opinion(probabilities, float(np.linalg.norm(slope)) + 1e-20)
