"""What the scenes of one training draw on, and how often."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.audio.samples import RATE_HZ, Floats
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.kinds import THREATS
from edge.detectors.sounds.labels import AMBIENT
from edge.training.sampler import Sampler
from edge.training.sounds.conditions import Conditions
from edge.training.sounds.sources import DECOY, FAULT, HARD, TRANSIENT, Recorded, replay, synthesised
from edge.training.sounds.takes import Take, before_foreground, render

_USES_OF_A_TAKE = {"gunshot": 14, "chainsaw": 14, BACKGROUND: 80}
_USES_OF_OTHER_TAKES = 28
# Bounded, since a recording that is taken to be free of threats may hold a real one.
_MINING_BOOST = 12
_SYNTHETIC_SHARE = 0.13
# Only what is very loud carries a kilometre. A door's slam from so far would pass for a shot, and teach
# that far shots are none.
_CARRYING = {"gunshot": 1, "thunderstorm": 0.6, "chainsaw": 0.5}


class SoundPool:
    def __init__(
        self, pieces: Sequence[Recorded], labels: Sequence[str], conditions: Conditions, rng: Generator
    ) -> None:
        self.sources: list[Recorded] = []
        self._conditions, self._rng = conditions, rng
        self._takes: dict[int, Take] = {}
        self._alarm = np.zeros(0)
        extra = []
        for piece in pieces:
            if piece.field and piece.label == BACKGROUND:
                extra.append(replace(piece, label=HARD))
            elif piece.field and len(floor := before_foreground(piece.make(rng))) > RATE_HZ and floor.any():
                # A recorder's noise floor must not give its sounds' label away.
                extra.append(Recorded(BACKGROUND, f"floor of {piece.group}", replay(floor)))
            elif conditions.borrow_backgrounds and piece.label in AMBIENT:
                # As one group, birds, rain and the like weigh about as much as one recorder.
                extra.append(replace(piece, label=BACKGROUND, group="(borrowed)"))
        self.extend([*pieces, *extra, *synthesised(labels)])

    def extend(self, sources: Sequence[Recorded]) -> None:
        self.sources += sources
        self._alarm = np.pad(self._alarm, (0, len(sources)))
        strata = [(each.label, each.field, each.synthetic) for each in self.sources]
        groups = [each.group for each in self.sources]
        counts = Counter(each.label for each in self.sources if each.label != BACKGROUND)
        shares = _by_origin(_label_shares(counts, self._conditions), strata, self._conditions.field_share)
        self.foregrounds = Sampler(strata, groups, shares)
        made = [each.synthetic if each.label == BACKGROUND else None for each in self.sources]
        self.backgrounds = Sampler(made, groups, {False: 0.88, True: 0.12})
        self._is_threat = np.isin([each.label for each in self.sources], THREATS)

    def take(self, index: int) -> Take:
        """Renderings are costly, so each is used several times."""
        source, conditions = self.sources[index], self._conditions
        uses = _USES_OF_A_TAKE.get(source.label, _USES_OF_OTHER_TAKES)
        if index not in self._takes or self._rng.random() < 1 / uses:
            far_share = conditions.far_share * _CARRYING.get(source.label, 0)
            self._takes[index] = render(source, self._rng, conditions.reverberant_share, far_share)
        return self._takes[index]

    def report(self, indices: NDArray[np.intp], false_alarm: Floats) -> None:
        """Draw more often what the network takes for a threat. `false_alarm` is that confidence."""
        if self._conditions.shot_share:
            self._alarm[indices] += 0.25 * (false_alarm - self._alarm[indices])
            factors = 1 + _MINING_BOOST * np.minimum(self._alarm, 0.4) * ~self._is_threat
            self.foregrounds.favour(factors)
            self.backgrounds.favour(factors)


def _label_shares(counts: Counter[str], conditions: Conditions) -> dict[str, float]:
    """Labels with no share of their own divide the rest, by the root of their number of recordings."""
    fixed = {
        FAULT: conditions.decoy_share,
        DECOY: conditions.decoy_share,
        TRANSIENT: 2 * conditions.decoy_share,
    }
    fixed |= {"gunshot": conditions.shot_share, "chainsaw": conditions.saw_share, HARD: conditions.hard_share}
    fixed = {label: share for label, share in fixed.items() if share and label in counts}
    sizes = {label: count**0.5 for label, count in counts.items() if label not in fixed}
    rest = (1 - sum(fixed.values())) / (sum(sizes.values()) or 1)
    return fixed | {label: size * rest for label, size in sizes.items()}


def _by_origin(
    shares: dict[str, float], strata: Sequence[tuple[str, bool, bool]], field_share: float
) -> dict[Hashable, float]:
    """Divides each label's share among its strata, which are (label, field, synthetic)."""
    origins = {(True, False): field_share, (False, True): _SYNTHETIC_SHARE}
    origins[False, False] = 1 - sum(origins.values())
    totals = dict.fromkeys(shares, 0.0)
    drawn = [stratum for stratum in dict.fromkeys(strata) if stratum[0] in shares]
    for stratum in drawn:
        totals[stratum[0]] += origins[stratum[1:]]
    return {stratum: shares[stratum[0]] * origins[stratum[1:]] / totals[stratum[0]] for stratum in drawn}
