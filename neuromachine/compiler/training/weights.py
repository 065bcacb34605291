"""Which of a model's initializers are weights, and the model with new ones."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping

import onnx
from onnx import numpy_helper

from neuromachine.isa.image import Array

_ANY = range(2**31)


# The inputs that take weights, by operator.
_WEIGHT_INPUTS: dict[str, Container[int]] = {
    **dict.fromkeys(("MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose"), _ANY),
    **dict.fromkeys(("Add", "Sum", "Mul"), _ANY),
    **{f"{kind}Normalization": (1, 2) for kind in ("Batch", "Instance", "Layer", "Group", "RMS")},
    **dict.fromkeys(("RNN", "GRU", "LSTM"), (1, 2, 3, 7)),
    "PRelu": (1,),
    "Gather": (0,),
}
_REARRANGING = {
    *("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"),
    *("Slice", "Split", "Concat", "Expand", "Tile"),
}
_READING_NO_VALUES = ("Shape", "Size")


def weight_names(graph: onnx.GraphProto, constants: Mapping[str, Array]) -> list[str]:
    """The float32 initializers that, rearranged or not, are used as weights and as nothing else.

    So statistics, bounds, exponents and scalars stay as they are.
    """
    readers = defaultdict(list)
    for node in graph.node:
        for position, name in enumerate(node.input):
            readers[name].append((node, position))

    def uses(name: str) -> Iterator[bool]:
        for node, position in readers[name]:
            if node.op_type in _REARRANGING:
                for output in node.output:
                    yield from uses(output)
            elif node.op_type not in _READING_NO_VALUES:
                yield position in _WEIGHT_INPUTS.get(node.op_type, ())

    return [
        name
        for name, array in constants.items()
        if array.dtype == "float32" and array.ndim and array.size and set(uses(name)) == {True}
    ]


def with_weights(model: onnx.ModelProto, weights: Mapping[str, Array]) -> onnx.ModelProto:
    """A copy of the model in which only these initializers differ."""
    trained = onnx.ModelProto()
    trained.CopyFrom(model)
    for initializer in trained.graph.initializer:
        if (name := initializer.name) in weights:
            initializer.CopyFrom(numpy_helper.from_array(weights[name], name))
    return trained
