"""The node's two listeners, in the form that the scorer takes."""

from functools import partial

from edge.analysis.models import Models
from edge.analysis.segments import Detector
from edge.detectors.evidence import Listener
from edge.detectors.sounds.listener import SoundListener
from edge.detectors.species.listener import SpeciesListener
from edge.detectors.species.settings import SecondOpinion
from edge.models.bundle import Bundle


def sounds_detector(bundle: Bundle, built: Listener | None = None) -> Detector:
    return Detector.of(partial(SoundListener, bundle), bundle.version, built)


def species_detector(
    bundle: Bundle, opinion: SecondOpinion | None = None, built: Listener | None = None
) -> Detector:
    settings = opinion.model_dump(exclude={"threshold"}) if opinion else {}
    files = [(path.stat().st_size, path.stat().st_mtime_ns) for path in opinion.files] if opinion else []
    return Detector.of(
        partial(SpeciesListener, bundle, opinion), f"{bundle.version} {settings} {files}", built
    )


def detectors_of(models: Models) -> tuple[Detector, Detector]:
    """For sounds and for species."""
    return (
        sounds_detector(models.sounds_bundle, models.sounds),
        species_detector(models.species_bundle, models.second_opinion, models.species),
    )
