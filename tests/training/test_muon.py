import numpy as np
import tensorflow as tf

from edge.training.muon import Muon


def test_kernels_and_biases_both_reach_a_known_optimum():
    rng = np.random.default_rng(0)
    targets = [rng.uniform(-0.5, 0.5, shape).astype(np.float32) for shape in ((2, 3, 4), (4,))]
    weights = [tf.Variable(tf.zeros_like(target)) for target in targets]
    optimiser = Muon(weights)
    step = tf.function(
        lambda rate: optimiser.apply([w - t for w, t in zip(weights, targets, strict=True)], rate)
    )
    for rate in np.linspace(0.08, 0, 150, dtype=np.float32):
        step(tf.constant(rate))
    for weight, target in zip(weights, targets, strict=True):
        np.testing.assert_allclose(weight.numpy(), target, atol=0.03)
