"""How hard the training mixes are."""

from dataclasses import dataclass

MOST_LOSS_DB_PER_KHZ = 18


@dataclass(frozen=True)
class Conditions:
    snr_db: tuple[float, float]
    """An event's loudest half second over the background."""
    distant_share: float
    """Of events that lose treble."""
    reverberant_share: float
    empty_share: float
    """Of windows that hold only background."""
    overlap_share: float
    """Of windows that hold a second event."""
    threat_share: float
    """Of events, for each threat. 0 draws threats like any other class."""
    decoy_share: float
    """Of events, for synthetic faults and again for synthetic look-alikes. Transients get twice this."""
    borrow_backgrounds: bool
    """Whether clips of birds, rain and the like serve as backgrounds too."""


CONDITIONS = {
    "forest": Conditions((-2, 28), 0.6, 0.5, 0.14, 0.25, 0.17, 0.035, True),
    # For sounds recorded from nearby, as in ESC-50 and FSC22.
    "close": Conditions((15, 70), 0.1, 0.15, 0.01, 0.45, 0, 0.005, False),
}
