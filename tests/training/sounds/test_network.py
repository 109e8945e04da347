import numpy as np

from edge.detectors.sounds.features import Levels, Spectra, contrast
from edge.models.bundle import load_bundle, shipped
from edge.models.runner import Runner
from edge.training.sounds.network import folded
from edge.training.sounds.rehearsal import TrainedNetwork
from tests.samples import noise


def test_the_folded_trunk_and_the_shipped_one_are_the_trunk_that_was_trained():
    bundle = load_bundle(shipped("sounds"), "sounds")
    trained = TrainedNetwork.of(bundle, 0)
    trunk, exported = trained.network.trunk, Runner(trained.trunk)
    mel, fine = Spectra().push(noise(2) * np.linspace(1, 30, 48_000, dtype=np.float32))
    inputs = [Levels().push(mel)[None, -64:], contrast(fine)[None, -16:]]
    expected = np.asarray(trunk(inputs))
    np.testing.assert_allclose(folded(trunk)(inputs), expected, atol=1e-4)
    assert np.corrcoef(exported(*(each[0] for each in inputs)).ravel(), expected.ravel())[0, 1] > 0.97
