"""A multilayer perceptron with seeded weights, compiled like any ONNX model."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper

import neuromachine as nm

MAX_LAYERS = 10_000
MAX_WEIGHTS = 500_000_000  # An ONNX model holds 2 GB.
_COPIES = 5  # Of an array, on its way into the machine.


def build(job: nm.Job, *, layers: tuple[int, ...] = (784, 256, 10), samples: int = 64) -> nm.Image:
    """`layers` counts the inputs, then each layer's neurons. Without `x`, `samples` are random."""
    if samples < 1:
        raise nm.InputError(f"samples must be at least 1, not {samples}")
    nm.check_samples(samples)
    if not job.inputs:
        nm.check_memory(_COPIES * 4 * samples * sum(layers[:1]), "the random samples")
    model = perceptron(job, layers)
    inputs = job.inputs or {"x": _rows(job, (samples, layers[0]))}
    return nm.compile_model(model, replace(job, inputs=inputs))


def _rows(job: nm.Job, shape: tuple[int, int]) -> NDArray[np.float32]:
    """The rows that a run without inputs will make. Only fixed point's scales need their values."""
    if job.settings.coprocessor.format == "float32":
        return np.broadcast_to(np.float32(0), shape)
    return nm.random_input(job.seed, "x", shape, "float32")


def perceptron(job: nm.Job, layers: tuple[int, ...]) -> ModelProto:
    """Dense layers from `x` to `y`, with ReLU between them and weights that keep the variance."""
    if len(layers) < 2 or min(layers) < 1:
        raise nm.InputError("layers needs two or more positive sizes, such as 784,256,10")
    count = sum((inputs + 1) * neurons for inputs, neurons in pairwise(layers))
    if len(layers) > MAX_LAYERS or count > MAX_WEIGHTS:
        raise nm.InputError(
            f"that is {len(layers):,} layers with {count:,} weights, and the limits are "
            f"{MAX_LAYERS:,} and {MAX_WEIGHTS:,}"
        )
    nm.check_memory(_COPIES * 4 * count, f"compiling {count:,} weights")
    weights: list[TensorProto] = []
    nodes, x = [], "x"
    for number, (inputs, neurons) in enumerate(pairwise(layers), 1):
        name, generator = f"dense{number}", job.generator("mlp", number)
        w = generator.standard_normal((inputs, neurons), np.float32) * (2 / inputs) ** 0.5
        b = generator.standard_normal(neurons, np.float32) / 10
        weights += map(numpy_helper.from_array, (w, b), (f"{name}.w", f"{name}.b"))
        y = "y" if number == len(layers) - 1 else name
        nodes.append(helper.make_node("Gemm", [x, f"{name}.w", f"{name}.b"], [y], name))
        if y != "y":
            x = f"relu{number}"
            nodes.append(helper.make_node("Relu", [y], [x], x))
    first = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, layers[0]])
    last = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, layers[-1]])
    graph = helper.make_graph(nodes, "mlp", [first], [last], weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
