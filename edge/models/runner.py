"""Runs a fully int8 TFLite network on one thread."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edge.audio.samples import Floats
from edge.system.errors import InputError

_MUTING = threading.Lock()


def load_interpreter(model: bytes | Path, threads: int = 1) -> Interpreter:
    """Ready to run. Raises ValueError or RuntimeError, as LiteRT does."""
    source = {"model_content": model} if isinstance(model, bytes) else {"model_path": str(model)}
    with stderr_muted():
        interpreter = Interpreter(**source, num_threads=threads)
        interpreter.allocate_tensors()
    return interpreter


@contextlib.contextmanager
def stderr_muted() -> Iterator[None]:
    """LiteRT announces its XNNPACK delegate from C++, and has no setting that stops it."""
    with _MUTING, Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


class Runner:
    """Floats in, floats out, one example at a time. Shapes leave out the batch axis.

    Inputs and outputs are in the order of the Keras model that `edge.training.export` converted.
    """

    def __init__(self, model: bytes) -> None:
        try:
            self._interpreter = load_interpreter(model)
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
