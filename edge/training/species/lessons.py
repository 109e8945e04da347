"""From a corpus to the mixer that trains on it."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge.datasets.clips import Clip
from edge.detectors.species.features import mel_power
from edge.models.runner import Floats
from edge.training.sounds.decoys import FAULTS
from edge.training.species.corpus import Corpus
from edge.training.species.mixer import TRANSPOSED, Mixer
from edge.training.species.spectra import Spectrum, locate

_EXAMPLES_OF_EACH_FAULT = 20


def classes_of(corpus: Corpus) -> tuple[str, ...]:
    """What the CNN learns to tell apart: the species first."""
    negatives = sorted({clip.label for clip in corpus.negatives})
    faults = [fault.__name__ for fault in FAULTS]
    return tuple(dict.fromkeys([*corpus.species, *negatives, *faults, TRANSPOSED]))


def mixer_of(corpus: Corpus, classes: Sequence[str], powers: Mapping[Clip, Floats], seed: int) -> Mixer:
    def spectra(clips: Sequence[Clip]) -> list[Spectrum]:
        return locate([(clip.label, clip.group, powers[clip]) for clip in clips])

    rng = np.random.default_rng(seed)
    faults = locate(
        [(fault.__name__, "", mel_power(fault(rng))) for fault in FAULTS * _EXAMPLES_OF_EACH_FAULT]
    )
    others = [*map(spectra, corpus.others), faults]
    return Mixer(classes, spectra(corpus.birds), others, spectra(corpus.backgrounds) or faults, seed)
