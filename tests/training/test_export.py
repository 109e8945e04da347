import keras
import numpy as np

from edge.models.runner import Runner
from edge.training.export import to_int8


def test_the_int8_network_agrees_with_keras_on_each_input_and_output():
    keras.utils.set_random_seed(0)
    inputs = [keras.Input((6, 4, 2)), keras.Input((5,))]
    model = keras.Model(inputs, [keras.layers.Conv2D(3, 3)(inputs[0]), keras.layers.Dense(2)(inputs[1])])
    rng = np.random.default_rng(0)
    examples = [rng.standard_normal((20, *each.shape[1:]), np.float32) for each in inputs]
    outputs = Runner(to_int8(model, *examples)).run(*(batch[0] for batch in examples))
    for output, expected in zip(outputs, model(examples), strict=True):
        np.testing.assert_allclose(output, expected[0], atol=0.06)
