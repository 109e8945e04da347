"""Edits to a TFLite classifier in memory, so that it gives more than its makers exported.

LiteRT keeps a graph's inner tensors only with its fast kernels off, so they have to be made outputs.
"""

import math
import struct
from typing import Any

from ai_edge_litert import schema_py_generated as schema

_OPERATOR_INPUTS, _GRAPH_OUTPUTS = 6, 8  # offsets of these fields in the schema's tables


def with_embedding(content: bytes, unpooled: bool) -> bytes:
    """The model with the input of its largest dense layer as one more output, if it has such a layer.

    `unpooled` also bypasses a mean over time just before a last dense layer. Logits and embedding then have
    a row for each stretch of the window, and the mean of the rows is what the model gave before.
    """
    model = schema.Model.GetRootAs(content)
    graph = model.Subgraphs(0)

    def operators(code: int) -> list[Any]:
        every = map(graph.Operators, range(graph.OperatorsLength()))
        return [
            each for each in every if model.OperatorCodes(each.OpcodeIndex()).DeprecatedBuiltinCode() == code
        ]

    def weights(layer: Any) -> int:
        return math.prod(graph.Tensors(layer.Inputs(1)).ShapeAsNumpy().tolist())

    dense = max(operators(schema.BuiltinOperator.FULLY_CONNECTED), key=weights, default=None)
    if dense is None:
        return content
    outputs, embedding, edits = graph.OutputsAsNumpy().tolist(), dense.Inputs(0), {}
    means = [each for each in operators(schema.BuiltinOperator.MEAN) if each.Outputs(0) == embedding]
    if unpooled and means and outputs == [dense.Outputs(0)]:
        embedding = edits[dense._tab.Vector(dense._tab.Offset(_OPERATOR_INPUTS))] = means[0].Inputs(0)
    # A flatbuffer's fields point forwards, so the longer list of outputs can go at the end.
    field, padding = graph._tab.Pos + graph._tab.Offset(_GRAPH_OUTPUTS), bytes(-len(content) % 4)
    edits[field] = len(content) + len(padding) - field
    parts, done = list[bytes | memoryview](), 0
    for at, value in sorted(edits.items()):
        parts += [memoryview(content)[done:at], struct.pack("<i", value)]
        done = at + 4
    vector = struct.pack(f"<{len(outputs) + 2}i", len(outputs) + 1, *outputs, embedding)
    return b"".join([*parts, memoryview(content)[done:], padding, vector])
