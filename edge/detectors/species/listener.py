"""Audio in, calibrated evidence of species out."""

from collections.abc import Iterable

import numpy as np

from edge.audio.history import History
from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.evidence import Evidence
from edge.detectors.species.frontend import SpeciesFrontend, SpeciesStep
from edge.detectors.species.models import SpeciesModels
from edge.detectors.species.predictors import LOOK_AHEAD_S, Context
from edge.detectors.species.salience import CELL
from edge.detectors.species.second_opinion import Guest
from edge.detectors.species.settings import SecondOpinion
from edge.models.bundle import Bundle


class SpeciesListener:
    """Gives evidence for each chosen window, and for each utterance its HMM scores alone.

    `thresholds` has a default confidence for every label, and `common_names` a name where one is known.
    """

    def __init__(self, bundle: Bundle, second_opinion: SecondOpinion | None = None) -> None:
        manifest = bundle.manifest
        models = SpeciesModels.from_bundle(bundle)
        self.labels = manifest.labels
        self.thresholds = dict(manifest.thresholds)
        self.common_names = dict(manifest.common_names)
        self._context = Context(len(manifest.labels))
        self._fusion = models.fusion
        self._no_opinion = np.full(len(manifest.labels), -np.inf, np.float32)
        self._guest = None
        if second_opinion:
            self._guest = Guest(second_opinion, manifest.labels)
            self.labels = self._guest.labels
            self.thresholds = dict.fromkeys(self.labels, second_opinion.threshold) | self.thresholds
            self.common_names = self._guest.common_names | self.common_names
        self._frontend = SpeciesFrontend(models.hmms, models.cnn)
        self._history = History(12)

    @property
    def longest_wait_s(self) -> float:
        """From the end of a window to its evidence."""
        return LOOK_AHEAD_S + (2 * CELL + (self._guest.period if self._guest else 0)) / RATE_HZ

    @property
    def guest_windows(self) -> int:
        """How often the user's model has run, over all streams."""
        return self._guest.windows if self._guest else 0

    def push(self, samples: Samples) -> list[Evidence]:
        return self._judge(self._frontend.push(samples))

    def flush(self) -> list[Evidence]:
        return self._judge(self._frontend.flush())

    def _judge(self, steps: Iterable[SpeciesStep]) -> list[Evidence]:
        evidence: list[Evidence] = []
        for heard in steps:
            if self._guest:
                self._history.push(heard.samples, heard.now)
            own = [Evidence(u.start, u.end, u.start, self._no_opinion, u.pooled) for u in heard.utterances]
            for moment in self._context.push(heard):
                window, logits = moment.window, self._fusion.logits(moment)
                own.append(
                    Evidence(
                        window.start, window.end, window.onset, logits, moment.hmm_scores, window.band_hz
                    )
                )
                if self._guest:
                    self._guest.offer(own[-1], window.salience, self._history, heard.now)
            if self._guest:
                own = [*map(self._guest.widen, own), *self._guest.turn(heard.now, heard.last)]
            evidence += own
            if heard.last:
                self._history = History(12)
        return evidence
