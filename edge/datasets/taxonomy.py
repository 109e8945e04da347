"""FSC22's 27 forest sounds under their six parents, and other datasets' names for them."""

from edge.datasets.table import column_name

PARENTS: dict[str, tuple[str, ...]] = {
    "mechanical": ("axe", "chainsaw", "handsaw", "generator"),
    "forest_threat": ("firework", "gunshot", "wood_chop"),
    "vehicle": ("helicopter", "vehicle_engine"),
    "human": ("whistling", "clapping", "footsteps", "speaking"),
    "environmental": (
        "thunderstorm",
        "rain",
        "water_drops",
        "wind",
        "silence",
        "fire",
        "tree_falling",
    ),
    "animal": (
        "squirrel",
        "lion",
        "wolf_howl",
        "bird_chirping",
        "wing_flapping",
        "frog",
        "insect",
    ),
}
PARENT_OF = {name: parent for parent, names in PARENTS.items() for name in names}
CLASSES = tuple(PARENT_OF)

# Audio that holds none of the classes, such as a site's false alarms.
BACKGROUND = "background"

# Only names that mean the class itself. Mixed bags (`machine`, `nature`) and near misses
# (`explosion`, `crow`, `children_playing`) stay outside: they are look-alikes to learn from.
_SYNONYMS = {
    "WingFlaping": "wing_flapping",  # FSC22's own spelling
    "chirping_birds": "bird_chirping",  # ESC-50
    "crackling_fire": "fire",
    "crickets": "insect",
    "engine": "vehicle_engine",
    "fireworks": "firework",
    "insects": "insect",
    "engine_idling": "vehicle_engine",  # UrbanSound8K
}


def _letters(label: str) -> str:
    return column_name(label).replace("_", "")


_BY_LETTERS = {_letters(name): name for name in CLASSES} | {
    _letters(synonym): name for synonym, name in _SYNONYMS.items()
}


def class_of(label: str) -> str | None:
    """The class that a label means, in any spelling (WoodChop, hand_saw, Gun shot), or None."""
    return _BY_LETTERS.get(_letters(label))


def label_of(label: str) -> str:
    """The label's class if it has one, and otherwise the label itself in snake_case."""
    return class_of(label) or column_name(label)
