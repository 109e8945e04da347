import keras
import numpy as np
import pytest

from edge.training.layers import FusedBatchNorm


@pytest.mark.parametrize("channels", [16, 24])
def test_the_fused_batch_norm_learns_what_keras_own_does(channels):
    rng = np.random.default_rng(0)
    inputs = rng.normal(np.arange(channels), 1 + np.arange(channels) / 8, (16, 31, 33, channels)).astype("f4")
    ours, theirs = FusedBatchNorm(momentum=0.5), keras.layers.BatchNormalization(momentum=0.5)
    assert np.allclose(ours(inputs, training=True), theirs(inputs, training=True), atol=0.15)
    assert np.allclose(ours(inputs), theirs(inputs), atol=0.02)
