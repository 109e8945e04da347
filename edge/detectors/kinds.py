"""The words that alerts are sorted by."""

from typing import Literal

Kind = Literal["chainsaw", "gunshot", "species", "sound"]
Phase = Literal["start", "update", "end"]

THREATS: tuple[Kind, ...] = ("chainsaw", "gunshot")


def kind_of_sound(label: str) -> Kind:
    """The kind of alert that a label of the forest-sound model raises."""
    return next((threat for threat in THREATS if threat == label), "sound")
