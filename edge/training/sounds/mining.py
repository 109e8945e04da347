"""Hard negatives: the stretches of background that a network most takes for a threat."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from edge.analysis.scorer import Detector, Waveform
from edge.audio.samples import RATE_HZ
from edge.detectors.kinds import THREATS
from edge.evaluation.scorer import score_clips
from edge.training.sounds.sources import HARD, Recorded, replay

_MOST = {"gunshot": 350, "chainsaw": 120}
_SHARE_OF_PIECES = 0.15


def hard_negatives(detector: Detector, pieces: Sequence[Recorded]) -> list[Recorded]:
    """At most one window for each threat from each piece of threat-free audio, with the second after it."""
    rng = np.random.default_rng(0)
    scored = score_clips(detector, [Waveform(partial(piece.make, rng)) for piece in pieces])
    found = []
    for threat in (each for each in THREATS if scored and each in scored[0].evidence.labels):
        peaks = [each.evidence.of_label(threat) for each in scored]
        most = min(_MOST[threat], int(_SHARE_OF_PIECES * len(pieces)) + 1)
        for index in np.argsort([-logits.max() for _, logits in peaks])[:most]:
            windows, logits = peaks[index]
            window = windows[logits.argmax()]
            excerpt = pieces[index].make(rng)[window["start"] : window["end"] + RATE_HZ]
            if len(excerpt) > RATE_HZ and excerpt.any():
                found.append(Recorded(HARD, f"{threat} {index}", replay(excerpt), field=True))
    return found
