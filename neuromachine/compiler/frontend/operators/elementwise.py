"""Arithmetic, comparisons and activations, element by element."""

import functools
import math

from ..functions import activate, cast, compare, where, widened, wrapping
from ..graph import ObstacleError
from ..node import Node, operator
from ..standard import dtype_name
from ..values import Operand, Value, full, lanes

# These can leave the range of an integer type, and then ONNX wraps around.
_WRAPPING = {
    "Abs": "activate.abs",
    "Neg": "activate.neg",
    "Add": "lane.add",
    "Sub": "lane.sub",
    "Mul": "lane.mul",
    "Div": "lane.div",
}
_FOLDED = {"Sum": "add", "Max": "max", "Min": "min", "And": "min", "Or": "max"}
_CONDITIONS = {
    "Equal": "eq",
    "Xor": "ne",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
}


@operator(*_WRAPPING)
def arithmetic(node: Node, *operands: Value) -> Value:
    return wrapping(_WRAPPING[node.op_type], *operands)


@operator(*_FOLDED)
def folded(node: Node, *operands: Value) -> Value:
    return functools.reduce(functools.partial(lanes, f"lane.{_FOLDED[node.op_type]}"), operands)


@operator("Mean")
def average(node: Node, *operands: Value) -> Value:
    return sum(operands[1:], operands[0]) / len(operands)


@operator("Mod")
def modulo(node: Node, a: Value, b: Value) -> Value:
    if not node["fmod"]:
        return lanes("lane.mod", a, b)
    magnitudes = (lanes("activate.abs", each, dtype=widened(a.dtype)) for each in (a, b))
    rest = lanes("lane.mod", *magnitudes)
    return lanes("lane.mul", rest, activate("sign", a), dtype=a.dtype)


@operator("Pow")
def power(node: Node, x: Value, y: Value) -> Value:
    if y.is_constant and y.shape == () and y.number == 2:
        return wrapping("lane.mul", x, x)
    if x.dtype == "float32" or y.dtype != "float32":
        return wrapping("lane.pow", x, y)
    # Real lanes would lose the low bits of a large integer, so whole powers go their own way.
    whole = cast(y, "int64")
    rough = cast(lanes("lane.pow", x, y, dtype="float32"), x.dtype)
    return where(compare("eq", whole, y), wrapping("lane.pow", x, whole), rough)


@operator("Reciprocal")
def reciprocal(node: Node, x: Value) -> Value:
    return lanes("lane.div", 1.0, x)


@operator(*_CONDITIONS)
def comparison(node: Node, a: Value, b: Value) -> Value:
    return compare(_CONDITIONS[node.op_type], a, b)


@operator("Not")
def negation(node: Node, x: Value) -> Value:
    return compare("eq", x, 0)


@operator("IsNaN")
def is_nan(node: Node, x: Value) -> Value:
    return compare("ne", x, x)


@operator("Where")
def choose(node: Node, mask: Value, a: Value, b: Value) -> Value:
    return where(mask, a, b)


@operator("Cast")
def convert(node: Node, x: Value) -> Value:
    return cast(x, dtype_name(node["to"]))


@operator("CastLike")
def convert_like(node: Node, x: Value, like: Value) -> Value:
    return cast(x, like.dtype)


@operator("Clip")
def clip(node: Node, x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    if node.opset < 11:
        low, high = node["min"], node["max"]
    if low is not None and high is not None:
        return lanes("clamp", x, low, high)
    if low is not None:
        return lanes("lane.max", x, low)
    return x if high is None else lanes("lane.min", x, high)


@operator("Relu", "Sigmoid", "Tanh", "Exp", "Log", "Sqrt", "Erf", "Floor", "Round")
def activation(node: Node, x: Value) -> Value:
    return activate(node.op_type.lower(), x)


@operator("Ceil")
def ceiling(node: Node, x: Value) -> Value:
    return activate("neg", activate("floor", activate("neg", x)))


@operator("Sign")
def sign(node: Node, x: Value) -> Value:
    return where(compare("gt", x, 0), 1, where(compare("lt", x, 0), -1, x))


def leaky(x: Value, slope: Operand) -> Value:
    return where(compare("lt", x, 0), wrapping("lane.mul", x, slope), x)


def exponential(x: Value, alpha: float) -> Value:
    # Only what is below zero is raised, since the rest could overflow for nothing.
    below = activate("exp", lanes("lane.min", x, 0.0))
    return lanes("muladd", below, alpha, -alpha) + activate("relu", x)


def hard(x: Value, alpha: float, beta: float) -> Value:
    return lanes("clamp", lanes("muladd", x, alpha, beta), 0.0, 1.0)


def soft(x: Value) -> Value:
    small = activate("exp", activate("neg", activate("abs", x)))
    return activate("log", small + 1.0) + activate("relu", x)


@operator("LeakyRelu")
def leaky_relu(node: Node, x: Value) -> Value:
    return leaky(x, node["alpha"])


@operator("PRelu")
def parametric_relu(node: Node, x: Value, slope: Value) -> Value:
    return leaky(x, slope)


@operator("Elu")
def elu(node: Node, x: Value) -> Value:
    return exponential(x, node["alpha"])


@operator("Selu")
def selu(node: Node, x: Value) -> Value:
    return exponential(x, node["alpha"]) * node["gamma"]  # type: ignore[no-any-return]


@operator("HardSigmoid")
def hard_sigmoid(node: Node, x: Value) -> Value:
    return hard(x, node["alpha"], node["beta"])


@operator("HardSwish")
def hard_swish(node: Node, x: Value) -> Value:
    return x * hard(x, 1 / 6, 0.5)


@operator("Softplus")
def softplus(node: Node, x: Value) -> Value:
    return soft(x)


@operator("Gelu")
def gelu(node: Node, x: Value) -> Value:
    if node.choice("approximate", {"none": False, "tanh": True}):
        root = math.sqrt(2 / math.pi)
        gate = activate("tanh", x * lanes("muladd", x * x, 0.044715 * root, root))
    else:
        gate = activate("erf", x * math.sqrt(0.5))
    return x * lanes("muladd", gate, 0.5, 0.5)


@operator("Dropout")
def dropout(node: Node, x: Value, *_: Value | None) -> list[Value]:
    if any(node.integers("training_mode")) and node.numbers("ratio") != [0]:
        raise ObstacleError("in training mode it is random; export the model for inference")
    kept = full(node.graph, x.shape, 1, "bool" if node.opset >= 10 else x.dtype)
    return [x, kept]
