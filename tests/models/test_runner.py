import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edge.models.bundle import shipped
from edge.models.runner import Runner
from edge.system.errors import InputError


def runs_wholly_on_xnnpack(model):
    """One delegated part takes the network's inputs and gives its outputs."""
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    parts = [each for each in interpreter._get_ops_details() if each["op_name"] == "DELEGATE"]
    ends = {each["index"] for each in interpreter.get_input_details() + interpreter.get_output_details()}
    return len(parts) == 1 and ends <= {*parts[0]["inputs"], *parts[0]["outputs"]}


def test_input_beyond_the_range_is_clipped_and_does_not_wrap():
    runner = Runner((shipped("sounds") / "head.tflite").read_bytes())
    outputs = [runner(np.full(runner.input_shapes[0], value, np.float32)) for value in (1e3, 12345, 0)]
    assert np.array_equal(outputs[0], outputs[1])
    assert not np.array_equal(outputs[0], outputs[2])


@pytest.mark.parametrize(
    "path", sorted(shipped("sounds").parent.glob("*/*.tflite")), ids=lambda path: path.stem
)
def test_every_operator_of_a_shipped_network_runs_on_xnnpack(path):
    assert runs_wholly_on_xnnpack(path.read_bytes())


def test_a_file_that_is_no_network_is_refused():
    with pytest.raises(InputError, match="cannot be loaded"):
        Runner(b"not a network at all")
