"""Softmax and the normalisations."""

from collections.abc import Sequence

from ..functions import activate, along, mean, reduce
from ..graph import ObstacleError
from ..node import Node, operator
from ..values import Value, lanes
from .windows import Window, pool


@operator("Softmax", "LogSoftmax")
def softmax(node: Node, x: Value) -> Value:
    axis = node.axis(x.rank)
    axes = [axis] if node.opset >= 13 else range(axis, x.rank)
    shifted = x - reduce("max", x, axes)
    raised = activate("exp", shifted)
    if node.op_type == "Softmax":
        return raised / reduce("sum", raised, axes)
    # The largest term is 1. It is kept apart, or it would swallow terms below 1e-7.
    largest = lanes("compare.eq", shifted, 0.0)
    rest = reduce("sum", raised - largest, axes) + (reduce("sum", largest, axes) - 1.0)
    total = rest + 1.0
    return shifted - (activate("log", total) + (rest - (total - 1.0)) / total)


def _moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value, Value]:
    """The mean, the deviations from it, and the variance."""
    centre = mean(x, axes)
    deviations = x - centre
    return centre, deviations, mean(deviations * deviations, axes)


def _over_deviation(node: Node, numerator: Value | float, variance: Value) -> Value:
    return lanes("lane.div", numerator, activate("sqrt", variance + node["epsilon"]))


@operator("BatchNormalization")
def batch_normalisation(node: Node, x: Value, *parameters: Value) -> list[Value]:
    scale, bias, centre, variance = (along(each, 1, x.rank) for each in parameters)
    running = []
    if node["training_mode"]:
        before, momentum = (centre, variance), node["momentum"]
        centre, _, variance = _moments(x, [0, *range(2, x.rank)])
        running = [
            (old * momentum + new * (1 - momentum)).reshape(old.size)
            for old, new in zip(before, (centre, variance), strict=True)
        ]
    elif node.output_count > 1:
        raise ObstacleError("it has the outputs of training; export the model for inference")
    factor = _over_deviation(node, scale, variance)
    return [lanes("muladd", x, factor, bias - centre * factor), *running]


@operator("InstanceNormalization")
def instance_normalisation(node: Node, x: Value, scale: Value, bias: Value) -> Value:
    _, deviations, variance = _moments(x, range(2, x.rank))
    factor = _over_deviation(node, along(scale, 1, x.rank), variance)
    return lanes("muladd", deviations, factor, along(bias, 1, x.rank))


@operator("LayerNormalization")
def layer_normalisation(
    node: Node, x: Value, scale: Value, bias: Value | None = None
) -> list[Value]:
    centre, deviations, variance = _moments(x, range(node.axis(x.rank), x.rank))
    inverse = _over_deviation(node, 1.0, variance)
    normal = deviations * inverse
    return [lanes("muladd", normal, scale, bias) if bias else normal * scale, centre, inverse]


@operator("LRN")
def local_response(node: Node, x: Value) -> Value:
    size = node["size"]
    if size < 1:
        raise ObstacleError(f"its size is {size}, but must be positive")
    window = Window(x.shape[1], size, before=(size - 1) // 2)
    energy = pool("sum", x * x, {1: window})
    base = lanes("muladd", energy, node["alpha"] / size, node["bias"])
    return x * lanes("lane.pow", base, -node["beta"])
