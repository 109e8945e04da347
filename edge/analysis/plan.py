"""What the YAML means for the loaded models: each label's rule and listening windows."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime

from edge.analysis.models import Models
from edge.config.detect import ALL_SPECIES, Detect
from edge.config.document import Place, suggestion
from edge.config.file import Config
from edge.detectors.kinds import THREATS, Kind, kind_of_sound
from edge.detectors.species.large.ranges import Seasons, seasons_at
from edge.models.bundle import label_key
from edge.pipeline.lanes import Lane
from edge.pipeline.rules import Rule, default_rule
from edge.pipeline.schedule import Site, Window

# Nobody runs for a bird, so its alert may wait. Just under 16 s, since resampled blocks vary in length.
_SPECIES_BATCH_S = 15.75
# The resampler holds back up to 75 ms. Without a lead, each second would wait for the microphone's next.
_LIVE_LEAD_S = 0.1


@dataclass(frozen=True)
class Plan:
    models: Models
    site: Site
    sound_rules: Mapping[str, Rule]
    species_rules: Mapping[str, Rule]
    windows: Mapping[str, tuple[Window, ...]]
    notes: tuple[str, ...]
    """What the user should know is not being listened for."""
    seasons: Seasons

    def lanes(self, live: bool = False) -> tuple[Lane, Lane]:
        """For sounds and for species, with every rule in force."""
        if self.models.second_opinion and (stage := self.models.species.second_opinion):
            stage.one_budget = live
        return (
            Lane(self.models.sounds, self.sound_rules, lead_s=_LIVE_LEAD_S * live),
            Lane(self.models.species, self.species_rules, batch_s=_SPECIES_BATCH_S),
        )

    @property
    def longest_wait_s(self) -> float:
        """From the end of a sound to its detection."""
        return math.ceil(_SPECIES_BATCH_S) + self.models.species.longest_wait_s

    def closed_at(self, moment: datetime) -> frozenset[str]:
        """The labels that are outside their listening windows or their season."""
        distinct = {window for windows in self.windows.values() for window in windows}
        opened = {window for window in distinct if window.contains(moment, self.site)}
        closed = frozenset(label for label, windows in self.windows.items() if opened.isdisjoint(windows))
        return closed | self.out_of_season(moment.date())

    def out_of_season(self, day: date) -> frozenset[str]:
        """The species that the range model expects here, but not in this week."""
        return self.seasons.absent_on(day)

    def kind_of(self, label: str) -> Kind:
        """A taught species may share its name with a forest sound, such as frog, that is not listened for."""
        is_sound = label in self.models.sounds.labels and label not in self.species_rules
        return kind_of_sound(label) if is_sound or label in THREATS else "species"


class Names:
    """Finds a label by its own name or its common one, in any case, with spaces or underscores."""

    def __init__(self, labels: Iterable[str], common_names: Mapping[str, str]) -> None:
        self._spellings = {name: label for label, name in common_names.items()}
        self._spellings |= {label: label for label in labels}
        self._labels = {label_key(name): label for name, label in self._spellings.items()}

    @classmethod
    def of_detect(cls, models: Models) -> "Names":
        return cls([*models.sounds.labels, ALL_SPECIES, *models.species.labels], models.species.common_names)

    def find(self, name: str, config: Config, place: Place) -> str:
        if label := self._labels.get(label_key(name)):
            return label
        raise config.origin.error(place, f'the models know no "{name}"; {suggestion(name, self._spellings)}')


def entries_by_label(config: Config, models: Models) -> dict[str, Detect]:
    names, entries = Names.of_detect(models), {}
    for name, entry in config.detect.items():
        place = ("detect", name)
        label = names.find(name, config, place)
        if label in entries:
            raise config.origin.error(place, f'"{name}" is a second entry for {label}; merge the two')
        if config.node.latitude is None and any(window.follows_sun for window in entry.windows):
            raise config.origin.error((*place, "listen"), "sun times need node.latitude and node.longitude")
        if entry.possible_threshold is not None and label not in THREATS:
            only = f"only {' and '.join(THREATS)} can be possible; use threshold"
            raise config.origin.error((*place, "possible_threshold"), only)
        entries[label] = entry
    return entries


def make_plan(config: Config, models: Models) -> Plan:
    entries = entries_by_label(config, models)
    sounds = {
        label: entries.get(label, Detect())
        for label in models.sounds.labels
        if label in THREATS or label in entries
    }
    watched, seasons, notes = _watched(config, models, entries)
    general = entries.get(ALL_SPECIES, Detect())
    species = {label: entries[label].over(general) if label in entries else general for label in watched}
    # A user's own classifier may know a threat, which no setting for species applies to.
    species |= {
        threat: entries.get(threat, Detect()) for threat in THREATS if threat in models.species.labels
    }
    notes += [f"the sounds bundle has no {threat} class" for threat in THREATS if threat not in sounds]
    manifest = models.sounds_bundle.manifest
    return Plan(
        models,
        config.node.site,
        {
            label: entry.applied_to(
                default_rule(
                    kind_of_sound(label), manifest.thresholds[label], manifest.possible_thresholds.get(label)
                )
            )
            for label, entry in sounds.items()
            if entry.enabled is not False
        },
        {
            label: entry.applied_to(
                default_rule(
                    kind_of_sound(label) if label in THREATS else "species", models.species.thresholds[label]
                )
            )
            for label, entry in species.items()
            if entry.enabled is not False
        },
        {label: entry.windows for label, entry in (sounds | species).items() if entry.listen},
        tuple(notes),
        seasons,
    )


def load_plan(config: Config) -> Plan:
    return make_plan(config, Models.load(config))


def _watched(
    config: Config, models: Models, entries: Mapping[str, Detect]
) -> tuple[list[str], Seasons, list[str]]:
    """Naming a species, in `watch` or with `enabled: true`, outranks its region and the range model."""
    labels, manifest, node = models.species.labels, models.species_bundle.manifest, config.node
    asked = [label for label in labels if label in entries and entries[label].enabled]
    if config.species.watch is not None:
        names = Names(labels, models.species.common_names)
        places = enumerate(config.species.watch)
        return (
            [names.find(name, config, ("species", "watch", n)) for n, name in places] + asked,
            Seasons(),
            [],
        )
    if node.latitude is None or node.longitude is None:
        return list(labels), Seasons(), []
    seasons = Seasons()
    if models.second_opinion and (stage := models.species.second_opinion):
        seasons = seasons_at(models.second_opinion, node.latitude, node.longitude)
        asked += stage.taught
    regions = {} if config.species.outside_region else manifest.absent_at(node.latitude, node.longitude)
    # A bundle is often made for rare species, so the range model can add to its regions but not cut them.
    seasons = seasons.without([*asked, *(label for label in manifest.labels if label not in regions)])
    abroad = {
        label: at for label, at in regions.items() if label not in asked and not seasons.weeks.get(label)
    }
    absent, notes = abroad.keys() | seasons.never, []
    if abroad and entries.get(ALL_SPECIES, Detect()).enabled is not False:
        home = " or ".join(sorted({region.name for region in abroad.values()}))
        notes = [
            f"{len(abroad)} of the bundle's species are not reported outside {home}; "
            "see species.outside_region"
        ]
    return [label for label in labels if label not in absent], seasons, notes
