"""When evidence is enough for an incident, and when the incident is over."""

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


def default_rule(kind: Kind, threshold: float) -> Rule:
    """Listeners accumulate evidence themselves, so one hit is enough for every kind."""
    match kind:
        case "gunshot":
            return Rule(threshold, quiet_s=120, update_s=1)
        case "chainsaw":
            # Felling has long pauses, for wedges and fuel.
            return Rule(threshold, quiet_s=300, update_s=900)
        case "species":
            return Rule(threshold, quiet_s=300, update_s=3600)
        case "sound":
            return Rule(threshold, quiet_s=120, update_s=1800)
