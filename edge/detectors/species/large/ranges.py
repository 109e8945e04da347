"""BirdNET's range model: which species to expect at a place, week by week."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from edge.detectors.species.large.labels import read_names, reported_classes
from edge.detectors.species.large.model import BIRDNET_CLASSES, open_model
from edge.detectors.species.settings import SecondOpinion
from edge.models.bundle import Region
from edge.system.errors import InputError

WEEKS = 48
"""BirdNET's year has four weeks to a month."""

# It is fitted on birders' checklists, so it rates frogs, insects and mammals as absent everywhere.
# Those that BirdNET knows are North American, but for two.
_NOT_BIRDS = re.compile(
    r"(Acris|Allonemobius|Alouatta|Amblycorypha|Anaxipha|Anaxyrus|Apis|Atlanticus|Canis|Conocephalus"
    r"|Cyrtoxipha|Dryophytes|Eleutherodactylus|Eunemobius|Gastrophryne|Gryllus|Hyliola|Incilius|Lithobates"
    r"|Microcentrum|Miogryllus|Neoconocephalus|Neonemobius|Odocoileus|Oecanthus|Orchelimum|Orocharis"
    r"|Phyllopalpus|Pseudacris|Pterophylla|Scaphiopus|Sciurus|Scudderia|Spea|Tamias|Tamiasciurus) "
)
_WIDESPREAD = ("Canis lupus", "Apis mellifera")
_NORTH_AMERICA = Region(name="North America", south=7, north=84, west=-170, east=-50)


@dataclass(frozen=True)
class Seasons:
    """Of the species that the range model has a view on."""

    weeks: Mapping[str, int] = field(default_factory=dict)
    """By label: bit w is set if it is expected in week w, from 0."""

    @property
    def never(self) -> set[str]:
        return {label for label, weeks in self.weeks.items() if not weeks}

    def without(self, labels: Iterable[str]) -> "Seasons":
        dropped = set(labels)
        return Seasons({label: weeks for label, weeks in self.weeks.items() if label not in dropped})

    def absent_on(self, day: date) -> frozenset[str]:
        """Of those that are expected at some time of the year."""
        return self._absent_by_week[(day.month - 1) * 4 + min((day.day - 1) // 7, 3)]

    @cached_property
    def _absent_by_week(self) -> list[frozenset[str]]:
        local = [(label, weeks) for label, weeks in self.weeks.items() if weeks]
        return [frozenset(label for label, weeks in local if not weeks >> week & 1) for week in range(WEEKS)]


def find_range_model(folder: Path) -> Path | None:
    """Under the names that BirdNET-Analyzer and the publisher's archive give it; the newest, if several."""
    found = [*sorted(folder.glob("*2.4*MData*.tflite"), reverse=True), *folder.glob("meta-model.tflite")]
    return next((path for path in found if not path.name.startswith(".")), None)


def seasons_at(settings: SecondOpinion, latitude: float, longitude: float) -> Seasons:
    """Empty where there is no range model, or the user has a list of their own."""
    path = settings.range_model or find_range_model(settings.model.parent)
    if path is None or settings.species_list or not settings.range_threshold:
        return Seasons()
    names = tuple(read_names(settings.labels))
    # Classes that a user has appended come after BirdNET's own.
    if not settings.range_model and not BIRDNET_CLASSES <= len(names) < 1.5 * BIRDNET_CLASSES:
        return Seasons()
    return _seasons(path, names, latitude, longitude, settings.range_threshold)


@lru_cache(maxsize=1)
def _seasons(
    path: Path, names: tuple[tuple[str, str], ...], latitude: float, longitude: float, threshold: float
) -> Seasons:
    interpreter = open_model(path, "range_model")
    (place, *_), (output, *_) = interpreter.get_input_details(), interpreter.get_output_details()
    if place["shape"].tolist() != [1, 3] or not output["shape"][-1] <= len(names) < 1.5 * output["shape"][-1]:
        raise InputError(
            f"{path} is not a range model for these {len(names)} labels; give BirdNET 2.4's (…_MData_…tflite)"
        )
    expected = np.zeros((WEEKS, output["shape"][-1]), np.int64)
    for week in range(WEEKS):
        interpreter.set_tensor(place["index"], np.array([[latitude, longitude, week + 1]], np.float32))
        interpreter.invoke()
        expected[week] = interpreter.get_tensor(output["index"])[0] >= threshold
    # The first arrival of a season is the record that matters, so each season is a week wider at both ends.
    expected |= np.roll(expected, 1, axis=0) | np.roll(expected, -1, axis=0)
    weeks = (expected << np.arange(WEEKS)[:, None]).sum(axis=0).tolist()
    in_america = _NORTH_AMERICA.contains(latitude, longitude)
    return Seasons(
        {
            each.label: weeks[each.row]
            for each in reported_classes(names)
            if each.row < len(weeks)
            and not (_NOT_BIRDS.match(each.species) and (in_america or each.species in _WIDESPREAD))
        }
    )
