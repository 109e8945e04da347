import pytest

from edge.bundle import load_bundle, shipped
from edge.species.listener import SpeciesListener


@pytest.fixture(scope="session")
def species_bundle():
    return load_bundle(shipped("species"), "species")


@pytest.fixture(scope="session")
def listener(species_bundle):
    return SpeciesListener(species_bundle)
