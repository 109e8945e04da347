import keras
import numpy as np
import tensorflow as tf

from edge.training.mixer import Batch
from edge.training.trainer import Trainer

IMAGES = np.random.default_rng(0).normal(size=(48, 4, 4, 1)).astype(np.float32)
BRIGHT = (IMAGES.mean(axis=(1, 2)) > 0).astype(np.float32)


def start(checkpoint=None):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv2D(4, 3), keras.layers.Flatten(), keras.layers.Dense(1, name="logits")]
    model = keras.Sequential([keras.Input(IMAGES.shape[1:]), *layers])

    def loss(logits, present, known):
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(present, logits) * known)

    return model, Trainer(model, loss, steps=60, checkpoint=checkpoint, rate=0.05)


def draw(size):
    return Batch((IMAGES,), BRIGHT, np.ones_like(BRIGHT), np.arange(size))


def test_an_interrupted_run_goes_on_to_the_weights_of_an_unbroken_one(tmp_path):
    unbroken, trainer = start()
    trainer.train(draw)
    assert np.mean((unbroken(IMAGES).numpy() > 0) == BRIGHT) > 0.9
    start(tmp_path / "run.npz")[1].train(draw, until=0.5)
    resumed, trainer = start(tmp_path / "run.npz")
    assert trainer.step == 30
    trainer.train(draw)
    np.testing.assert_allclose(resumed(IMAGES), unbroken(IMAGES), atol=1e-4)
