"""Audio in, calibrated evidence of species out."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge.audio.samples import RATE_HZ, Samples
from edge.detectors.evidence import Evidence
from edge.detectors.species.frontend import SpeciesFrontend, SpeciesStep
from edge.detectors.species.models import SpeciesModels
from edge.detectors.species.predictors import LOOK_AHEAD_S, RecentContext
from edge.detectors.species.salience import CELL
from edge.detectors.species.second_opinion import SecondOpinionStage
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
        self._context = RecentContext(len(manifest.labels))
        self._fusion = models.fusion
        self._no_opinion = np.full(len(manifest.labels), -np.inf, np.float32)
        defaults = {label: manifest.thresholds[label] for label in manifest.labels}
        self.second_opinion = stage = SecondOpinionStage(second_opinion, defaults) if second_opinion else None
        if stage:
            self.labels = stage.labels
            self.thresholds |= stage.thresholds
            self.common_names = stage.common_names | self.common_names
        self._frontend = SpeciesFrontend(models.hmms, models.cnn)

    @property
    def longest_wait_s(self) -> float:
        """From the end of a window to its evidence."""
        return (
            self.second_opinion.longest_wait_s if self.second_opinion else LOOK_AHEAD_S + 2 * CELL / RATE_HZ
        )

    def drop_savings(self) -> None:
        """For a stream that is a later part of a recording, and so has no claim to an opening budget."""
        if self.second_opinion and self.second_opinion.budget:
            self.second_opinion.budget.restart(savings=False)

    def push(self, samples: Samples) -> list[Evidence]:
        return self._judge(self._frontend.push(samples))

    def push_each(self, blocks: Sequence[Samples]) -> list[list[Evidence]]:
        """What `push` would give for each, at less cost."""
        return [self._judge(steps) for steps in self._frontend.push_each(blocks)]

    def flush(self) -> list[Evidence]:
        return self._judge(self._frontend.flush())

    def _judge(self, steps: Iterable[SpeciesStep]) -> list[Evidence]:
        evidence: list[Evidence] = []
        for step in steps:
            own = [Evidence(u.start, u.end, u.start, self._no_opinion, u.pooled) for u in step.utterances]
            for moment in self._context.push(step):
                window, logits = moment.window, self._fusion.logits(moment)
                own.append(
                    Evidence(
                        window.start, window.end, window.onset, logits, moment.hmm_scores, window.band_hz
                    )
                )
            evidence += self.second_opinion.push(step, own) if self.second_opinion else own
        return evidence
