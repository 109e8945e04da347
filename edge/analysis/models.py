"""The listeners that a YAML file asks for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.audio.conditioner import Conditioner
from edge.audio.samples import RATE_HZ
from edge.config.file import Config
from edge.detectors.sounds.listener import SoundListener
from edge.detectors.species.listener import SpeciesListener
from edge.detectors.species.settings import SecondOpinion
from edge.models.bundle import Bundle, BundleKind, load_bundle, shipped
from edge.system.errors import InputError


@dataclass(frozen=True)
class Models:
    sounds_bundle: Bundle
    sounds: SoundListener
    species_bundle: Bundle
    second_opinion: SecondOpinion | None
    species: SpeciesListener

    @classmethod
    def load(cls, config: Config, running: Self | None = None) -> Self:
        """A listener of `running` whose files have not changed is kept, and so is what it has heard."""
        sounds_bundle, species_bundle = _bundle(config, "sounds"), _bundle(config, "species")
        opinion = config.species.second_opinion
        if running and running.sounds_bundle == sounds_bundle:
            sounds = running.sounds
        else:
            sounds = SoundListener(sounds_bundle)
        if running and (running.species_bundle, running.second_opinion) == (species_bundle, opinion):
            species = running.species
        else:
            species = SpeciesListener(species_bundle, opinion)
        return cls(sounds_bundle, sounds, species_bundle, opinion, species)

    def warm(self, running: Self | None = None) -> None:
        """Play some chirps to each new listener, so that its kernels are compiled before audio waits."""
        seconds = np.arange(RATE_HZ // 2) / RATE_HZ
        chirps = np.sin(2 * np.pi * seconds * (3000 + 4000 * seconds)) * (seconds > 0.3)
        hiss = np.sin(1e9 * seconds**2)  # Aliased to noise; numpy.random would cost megabytes to load.
        samples = (0.1 * chirps + 0.001 * hiss).astype(np.float32)
        Conditioner(RATE_HZ).push(np.zeros((RATE_HZ, 1), np.float32))
        for listener in (self.sounds, self.species):
            if not (running and listener in (running.sounds, running.species)):
                for _ in range(8):
                    listener.push(samples)
                listener.flush()


def _bundle(config: Config, kind: BundleKind) -> Bundle:
    section = config.sounds if kind == "sounds" else config.species
    try:
        bundle = load_bundle(section.bundle or shipped(kind), kind)
        for name in bundle.manifest.sha256:
            bundle.read(name)
    except InputError as error:
        raise config.origin.error((kind, "bundle"), str(error)) from error
    return bundle
