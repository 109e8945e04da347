import numpy as np
import pytest

from edge.bundle import load_bundle, shipped
from edge.cnn.runner import Runner
from edge.errors import InputError
from edge.sounds.listener import HEAD


def test_input_beyond_the_range_is_clipped_and_does_not_wrap():
    runner = Runner(load_bundle(shipped("sounds"), "sounds").read(HEAD))
    outputs = [runner(np.full(runner.input_shapes[0], value, np.float32)) for value in (1e3, 12345, 0)]
    assert np.array_equal(outputs[0], outputs[1])
    assert not np.array_equal(outputs[0], outputs[2])


def test_a_file_that_is_no_network_is_refused():
    with pytest.raises(InputError, match="cannot be loaded"):
        Runner(b"not a network at all")
