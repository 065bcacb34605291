"""Matrix products and reductions."""

from ..functions import mean, reduce, widened, wrap
from ..graph import ObstacleError, Position, loops
from ..node import Node, operator
from ..products import contract, matmul
from ..values import Value, lanes
from .elementwise import wrapping


@operator("MatMul")
def product(node: Node, a: Value, b: Value) -> Value:
    return matmul(a, b)


@operator("Gemm")
def gemm(node: Node, a: Value, b: Value, c: Value | None = None) -> Value:
    y = matmul(_swapped(a, node["transA"]), _swapped(b, node["transB"]))
    y = _scaled(y, node["alpha"])
    if c is None or node["beta"] == 0:
        return y
    return wrapping("lane.add", y, _scaled(c, node["beta"]).broadcast_to(y.shape))


def _swapped(x: Value, swap: int) -> Value:
    return x.transpose(*range(x.rank - 2), -1, -2) if swap and x.rank > 1 else x


def _scaled(x: Value, factor: float) -> Value:
    if x.dtype != "float32" and not factor.is_integer():
        raise ObstacleError(f"it scales integers by {factor:g}")
    exact = factor if x.dtype == "float32" else int(factor)
    return x if factor == 1 else wrapping("lane.mul", x, exact)


@operator("Einsum")
def einsum(node: Node, *operands: Value) -> Value:
    given, arrow, kept = node["equation"].replace(" ", "").partition("->")
    if len(operands) != 2 or not arrow or "." in given:
        raise ObstacleError("it must be a product of two tensors, written with '->' and no '...'")
    terms = list(zip(operands, given.split(","), strict=True))
    counters: dict[str, Position] = {}
    for value, term in terms:
        for letter, length in zip(term, value.shape, strict=True):
            if counters.setdefault(letter, *loops(length)).stop != length:
                raise ObstacleError(f"axis {letter!r} has two lengths")
    x, w = ((value, [counters[letter] for letter in term]) for value, term in terms)
    summed = [counter for letter, counter in counters.items() if letter not in kept]
    return contract([counters[letter] for letter in kept], summed, x, w)


@operator("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")
def reduction(node: Node, x: Value, *_: Value | None) -> Value:
    axes = node.axes(x.rank, [] if node["noop_with_empty_axes"] else range(x.rank))
    match node.op_type:
        case "ReduceSum":
            y = wrap(reduce("sum", x, axes, widened(x.dtype)), x.dtype)
        case "ReduceMean":
            y = mean(x, axes)
        case _:
            y = reduce(node.op_type.removeprefix("Reduce").lower(), x, axes)
    return _without(y, axes, node)


@operator("ArgMax", "ArgMin")
def position(node: Node, x: Value) -> Value:
    axis, function = node.axis(x.rank), node.op_type.lower()
    if not node["select_last_index"]:
        return _without(reduce(function, x, [axis], "int64"), [axis], node)
    backwards = range(x.shape[axis])[::-1]
    from_end = reduce(function, x.slice(axis, backwards), [axis], "int64")
    return _without(lanes("lane.sub", backwards.start, from_end), [axis], node)


def _without(y: Value, axes: list[int], node: Node) -> Value:
    kept = (n for axis, n in enumerate(y.shape) if node["keepdims"] or axis not in axes)
    return y.reshape(*kept)


@operator("GlobalAveragePool")
def global_average(node: Node, x: Value) -> Value:
    return mean(x, range(2, x.rank))


@operator("GlobalMaxPool")
def global_max(node: Node, x: Value) -> Value:
    return reduce("max", x, range(2, x.rank))
