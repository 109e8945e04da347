"""When evidence is enough for an incident, and when the incident is over."""

import math
from dataclasses import dataclass

from edge.detectors.kinds import Kind


@dataclass(frozen=True)
class Rule:
    threshold: float
    """The confidence that counts as a hit. 1 never fires."""
    hits: int = 1
    within_s: float = 30
    """`hits` hits within this time start an incident."""
    quiet_s: float = 60
    """This long with no hit ends it."""
    update_s: float = 900
    """The least time between two of its alerts."""
    possible_threshold: float | None = None
    """The confidence that counts towards a possible incident. It has no effect unless it is the lower."""
    resume_s: float = math.inf
    """A hit after this long a pause is told at once, whatever `update_s` says."""
    times_rounds: bool = False

    @property
    def lowest_threshold(self) -> float:
        """Evidence below this changes nothing."""
        if self.possible_threshold is None or self.threshold >= 1:
            return self.threshold
        return min(self.threshold, self.possible_threshold)


def default_rule(kind: Kind, threshold: float, possible_threshold: float | None = None) -> Rule:
    """Listeners accumulate evidence themselves, so one hit is enough for every kind."""
    match kind:
        case "gunshot":
            return Rule(
                threshold, quiet_s=120, update_s=1, possible_threshold=possible_threshold, times_rounds=True
            )
        case "chainsaw":
            # Felling has long pauses, for wedges and fuel.
            return Rule(
                threshold, quiet_s=300, update_s=900, possible_threshold=possible_threshold, resume_s=60
            )
        case "species":
            return Rule(threshold, quiet_s=300, update_s=3600)
        case "sound":
            return Rule(threshold, quiet_s=120, update_s=1800)
