"""Keras to a TFLite network of builtin int8 operators."""

import contextlib
import io
import tempfile
import warnings
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edge.models.runner import stderr_muted


def to_int8(model: keras.Model, *examples: NDArray[np.float32]) -> bytes:
    """Convert for `edge.models.runner.Runner`.

    `examples` holds one batch for each input. The extremes that they cause set every tensor's range,
    so a few hundred that cover loud and quiet cases are right.
    """
    names = [f"input_{index}" for index in range(len(examples))]
    specs = [
        tf.TensorSpec((1, *batch.shape[1:]), tf.float32, name)
        for name, batch in zip(names, examples, strict=True)
    ]

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = model(list(inputs) if len(inputs) > 1 else inputs[0], training=False)
        return {f"output_{index}": output for index, output in enumerate(keras.tree.flatten(outputs))}

    def one_by_one() -> Iterator[dict[str, NDArray[np.float32]]]:
        for example in zip(*examples, strict=True):
            yield {name: part[None].astype(np.float32) for name, part in zip(names, example, strict=True)}

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", serve, specs)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        stderr_muted(),
        warnings.catch_warnings(action="ignore"),
    ):
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, signature_keys=["serving_default"])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = one_by_one
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        # Older runtimes refuse a dense layer with one scale for each channel.
        converter._experimental_disable_per_channel_quantization_for_dense_layers = True
        return bytes(converter.convert())
