"""Runs a fully int8 TFLite network on one thread."""

from typing import Any

import numba
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edge.system.errors import InputError

Floats = NDArray[np.float32]


class Runner:
    """Floats in, floats out, one example at a time. Shapes leave out the batch axis.

    Inputs and outputs are in the order of the Keras model that `edge.training.export` converted.
    """

    def __init__(self, model: bytes) -> None:
        try:
            self._interpreter = Interpreter(model_content=model, num_threads=1)
            self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise InputError(f"the network cannot be loaded ({error}); train the bundle again") from error
        signature = self._interpreter.get_signature_runner()
        inputs = [detail for _, detail in sorted(signature.get_input_details().items())]
        outputs = [detail for _, detail in sorted(signature.get_output_details().items())]
        if any(detail["dtype"] != np.int8 for detail in inputs + outputs):
            raise InputError("the network is not int8; train the bundle again")
        self.input_shapes = [tuple(detail["shape"][1:].tolist()) for detail in inputs]
        self._inputs = [(self._interpreter.tensor(each["index"]), *each["quantization"]) for each in inputs]
        self._outputs = [(self._interpreter.tensor(each["index"]), _values_of(each)) for each in outputs]

    def run(self, *inputs: Floats) -> list[Floats]:
        for values, (tensor, scale, zero) in zip(inputs, self._inputs, strict=True):
            _quantise(values.ravel(), scale, zero, tensor().reshape(values.size))
        self._interpreter.invoke()
        return [values.take(tensor()[0]) for tensor, values in self._outputs]

    def __call__(self, *inputs: Floats) -> Floats:
        """The first output."""
        return self.run(*inputs)[0]


@numba.njit(cache=True)
def _quantise(values: Floats, scale: float, zero: int, out: NDArray[np.int8]) -> None:
    per_unit, offset = np.float32(1 / scale), np.float32(zero)
    for i in range(len(values)):
        level = np.rint(values[i] * per_unit) + offset
        out[i] = np.int8(min(max(level, np.float32(-128)), np.float32(127)))


def _values_of(output: dict[str, Any]) -> Floats:
    """What each int8 level stands for. The negative ones come last, so a level is its own index."""
    scale, zero = output["quantization"]
    return (np.arange(256).astype(np.int8).astype(np.float32) - np.float32(zero)) * np.float32(scale)
