import pytest

from edge.detectors.species.listener import SpeciesListener
from edge.models.bundle import load_bundle, shipped


@pytest.fixture(scope="session")
def species_bundle():
    return load_bundle(shipped("species"), "species")


@pytest.fixture(scope="session")
def listener(species_bundle):
    return SpeciesListener(species_bundle)
