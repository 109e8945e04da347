"""The listeners that a YAML file asks for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from edge.audio.conditioner import Conditioner
from edge.audio.health import Health
from edge.audio.samples import RATE_HZ, Samples
from edge.config.file import Config
from edge.detectors.evidence import Evidence
from edge.detectors.sounds.listener import SoundListener
from edge.detectors.species.listener import SpeciesListener
from edge.detectors.species.settings import SecondOpinion
from edge.dsp.onsets import find_rounds
from edge.models.bundle import Bundle, BundleKind, Manifest, load_bundle, shipped
from edge.system.errors import InputError


class NoListener:
    """In place of a listener whose files are damaged."""

    labels: tuple[str, ...] = ()
    thresholds: Mapping[str, float] = {}
    common_names: Mapping[str, str] = {}
    longest_wait_s = 0.0
    second_opinion = None

    def push(self, samples: Samples) -> list[Evidence]:
        return []

    def flush(self) -> list[Evidence]:
        return []


@dataclass(frozen=True)
class Models:
    sounds_bundle: Bundle
    sounds: SoundListener | NoListener
    species_bundle: Bundle
    second_opinion: SecondOpinion | None
    species: SpeciesListener | NoListener

    @classmethod
    def load(cls, config: Config, running: Self | None = None, without: Collection[BundleKind] = ()) -> Self:
        """A listener of `running` whose files have not changed is kept, and so is what it has heard."""
        sounds_bundle, species_bundle = (
            _bundle(config, "sounds", without),
            _bundle(config, "species", without),
        )
        opinion = None if "species" in without else config.species.second_opinion
        if running and running.sounds_bundle == sounds_bundle:
            sounds = running.sounds
        else:
            sounds = NoListener() if "sounds" in without else SoundListener(sounds_bundle)
        if running and (running.species_bundle, running.second_opinion) == (species_bundle, opinion):
            species = running.species
        else:
            species = NoListener() if "species" in without else SpeciesListener(species_bundle, opinion)
        return cls(sounds_bundle, sounds, species_bundle, opinion, species)

    def warm(self, running: Self | None = None) -> None:
        """Play some chirps to each new listener, so that its kernels are compiled before audio waits."""
        seconds = np.arange(RATE_HZ // 2) / RATE_HZ
        chirps = np.sin(2 * np.pi * seconds * (3000 + 4000 * seconds)) * (seconds > 0.3)
        hiss = np.sin(1e9 * seconds**2)  # Aliased to noise; numpy.random would cost megabytes to load.
        samples = (0.1 * chirps + 0.001 * hiss).astype(np.float32)
        find_rounds(samples)
        health = Health()
        health.push_frames(samples[:, None])
        health.push_samples(*Conditioner(RATE_HZ).push(samples[:, None]))
        for listener in (self.sounds, self.species):
            if not (running and listener in (running.sounds, running.species)):
                for _ in range(8):
                    listener.push(samples)
                listener.flush()


def _bundle(config: Config, kind: BundleKind, without: Collection[BundleKind]) -> Bundle:
    if kind in without:
        return Bundle(Path(), Manifest(kind=kind, name="none", labels=(), thresholds={}), "none")
    section = config.sounds if kind == "sounds" else config.species
    try:
        bundle = load_bundle(section.bundle or shipped(kind), kind).check()
    except InputError as error:
        raise config.origin.error((kind, "bundle"), str(error)) from error
    return bundle
