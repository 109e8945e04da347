"""How hard the training mixes are."""

from dataclasses import dataclass

MOST_LOSS_DB_PER_KHZ = 18
SHOT_DOUBTS = {"explosion": 0.0, "firework": 0.15}
"""How much these count against a shot. From afar nothing tells them apart, and to insist costs real shots."""


@dataclass(frozen=True)
class Conditions:
    snr_db: tuple[float, float]
    """A foreground's loudest half second over the background."""
    distant_share: float
    """Of foregrounds that lose treble."""
    reverberant_share: float
    empty_share: float
    """Of windows that hold only background."""
    overlap_share: float
    """Of windows that hold a second foreground."""
    shot_share: float
    """Of foregrounds. 0 draws threats like any other class."""
    saw_share: float
    hard_share: float
    """Of foregrounds, for stretches of background that resemble a threat."""
    decoy_share: float
    """Of foregrounds, for synthetic faults and for look-alikes. Transients have twice as much."""
    borrow_backgrounds: bool
    """Whether clips of birds, rain and the like serve as backgrounds too."""
    field_share: float = 0.42
    """Of shots, for those from fixed recorders."""
    far_share: float = 0.5
    """Of close shots, for those that are sent through a forest."""


CONDITIONS = {
    "forest": Conditions((-4, 26), 0.65, 0.6, 0.1, 0.2, 0.34, 0.15, 0.14, 0.033, True),
    # For sounds recorded from nearby, as in ESC-50 and FSC22.
    "close": Conditions((15, 70), 0.1, 0.15, 0.01, 0.45, 0, 0, 0, 0.005, False, far_share=0),
}
