"""Hard negatives: the stretches of background that a network most takes for a threat."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge.analysis.scorer import Detector, EvidenceTable, Waveform
from edge.audio.samples import RATE_HZ
from edge.detectors.kinds import THREATS
from edge.evaluation.scorer import score_clips
from edge.training.sounds.sources import HARD, Recorded, replay

_MOST = {"gunshot": 350, "chainsaw": 120}
_SHARE_OF_PIECES = 0.15


def hear(detector: Detector, pieces: Sequence[Recorded]) -> dict[Recorded, EvidenceTable]:
    scored = score_clips(detector, [Waveform(piece.samples) for piece in pieces])
    return {piece: each.evidence for piece, each in zip(pieces, scored, strict=True)}


def hard_negatives(heard: Mapping[Recorded, EvidenceTable]) -> list[Recorded]:
    """At most one window for each threat from each piece of threat-free audio, with the second after it."""
    pieces, found = list(heard), []
    for threat in (each for each in THREATS if pieces and each in heard[pieces[0]].labels):
        peaks = [evidence.of_label(threat) for evidence in heard.values()]
        most = min(_MOST[threat], int(_SHARE_OF_PIECES * len(pieces)) + 1)
        for index in np.argsort([-logits.max() for _, logits in peaks])[:most]:
            windows, logits = peaks[index]
            window = windows[logits.argmax()]
            excerpt = pieces[index].samples()[window["start"] : window["end"] + RATE_HZ]
            if len(excerpt) > RATE_HZ and excerpt.any():
                found.append(Recorded(HARD, f"{threat} {index}", replay(excerpt), field=True))
    return found
