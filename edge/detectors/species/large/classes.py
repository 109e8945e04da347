"""One list of labels for the bundle, the large model and the species taught to it."""

import numpy as np

from edge.audio.samples import Floats
from edge.detectors.kinds import THREATS
from edge.detectors.species.large.labels import read_names
from edge.detectors.species.large.model import LargeModel, ModelOutput
from edge.detectors.species.large.taught import TaughtSpecies, features_of, fingerprint_of
from edge.detectors.species.settings import SecondOpinion
from edge.models.bundle import label_key
from edge.system.errors import InputError


class ClassMap:
    """`labels` are the bundle's `species`, then the others. Spellings that differ in case or `_` are one."""

    def __init__(self, settings: SecondOpinion, model: LargeModel, species: tuple[str, ...]) -> None:
        classes = model.classes
        if settings.species_list:
            listed = {label_key(name) for name, _ in read_names(settings.species_list)}
            if not any(label_key(each.species) in listed for each in classes):
                raise InputError(
                    f"{settings.species_list} names no bird of {settings.labels.name}; copy lines from it"
                )
            kept = listed | {*map(label_key, species), *THREATS}
            classes = [each for each in classes if label_key(each.species) in kept]
        taught = []
        if settings.taught:
            fingerprint = fingerprint_of(model)
            taught = [TaughtSpecies.read(path, fingerprint) for path in settings.taught]
        named = [(each.label, each.common_name) for each in classes] + [
            (t.label, t.common_name) for t in taught
        ]
        labels = {label_key(label): label for label in species}
        for label, _ in named:
            labels.setdefault(label_key(label), label)
        column_of = {key: column for column, key in enumerate(labels)}
        columns = np.array([column_of[label_key(label)] for label, _ in named], np.intp)
        self.labels = tuple(labels.values())
        self.common_names = {
            labels[label_key(label)]: name for label, name in named if name != label and label not in THREATS
        }
        self._columns, self._taught_columns = columns[: len(classes)], columns[len(classes) :]
        self.taught = tuple(self.labels[column] for column in self._taught_columns)
        self._taught = taught
        self._rows = np.array([each.row for each in classes], np.intp)
        self.shared = np.array([self._columns, self._rows])[:, self._columns < len(species)]
        """Of each species that both know: its column in `labels`, and its row in the model's output."""

    def by_label(self, logits: Floats, output: ModelOutput, whole: bool = True) -> Floats:
        """`logits` are in the model's order. A label with several outputs gets the best of them."""
        by_label = np.full(len(self.labels), -np.inf, np.float32)
        np.fmax.at(by_label, self._columns, logits[self._rows])
        if self._taught:
            features = features_of(output)
            np.fmax.at(by_label, self._taught_columns, [each.logit(features, whole) for each in self._taught])
        return by_label
