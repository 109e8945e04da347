"""Tiny TFLite classifiers in the forms that users' own models have."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge.detectors.species.settings import SecondOpinion

OPS = schema.BuiltinOperator


def classifier(folder, lines, logits, length=144_000, weights=None, sigmoid=False, **settings):
    """Gives `logits`, plus `weights` (classes, length) times the audio. A `length` of -1 takes any."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [graph], [schema.BufferT()], []
    graph.tensors, graph.operators = [], []

    def tensor(shape, data=None):
        new = schema.TensorT()
        new.shape, new.shapeSignature = [abs(size) for size in shape], list(shape)
        if data is not None:
            new.type = schema.TensorType.INT32 if data.dtype == np.int32 else schema.TensorType.FLOAT32
            new.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = data.ravel().view(np.uint8)
        graph.tensors.append(new)
        return len(graph.tensors) - 1

    def constant(values, dtype=np.float32):
        return tensor(np.shape(values), np.array(values, dtype))

    def apply(code, inputs, size=None, options=None):
        kind, operator = schema.OperatorCodeT(), schema.OperatorT()
        kind.builtinCode = kind.deprecatedBuiltinCode = code
        operator.opcodeIndex, operator.inputs = len(model.operatorCodes), inputs
        operator.outputs = [tensor([1, size or len(logits)])]
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        model.operatorCodes.append(kind)
        graph.operators.append(operator)
        return operator.outputs[0]

    graph.inputs = [tensor([1, length])]
    if weights is None:
        keeping = schema.ReducerOptionsT()
        keeping.keepDims = True
        mean = apply(OPS.MEAN, [0, constant([1], np.int32)], 1, keeping)
        output = apply(OPS.ADD, [mean, constant([logits])], options=schema.AddOptionsT())
    else:
        inputs = [0, constant(weights), constant(logits)]
        output = apply(OPS.FULLY_CONNECTED, inputs, options=schema.FullyConnectedOptionsT())
    graph.outputs = [apply(OPS.LOGISTIC, [output]) if sigmoid else output]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (folder / "own.tflite").write_bytes(builder.Output())
    (folder / "own.txt").write_text("\n".join(lines), "utf-8")
    return SecondOpinion(model=folder / "own.tflite", labels=folder / "own.txt", **settings)
