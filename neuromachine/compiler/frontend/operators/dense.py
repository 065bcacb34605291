"""Matrix products and reductions."""

from collections.abc import Callable, Sequence
from functools import partial

from ..functions import activate, mean, reduce, total, wrapping
from ..graph import ObstacleError, Position, loops
from ..node import Node, operator
from ..products import contract, matmul
from ..values import Value, lanes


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


def _norm(x: Value, axes: Sequence[int], keepdims: bool) -> Value:
    if x.dtype != "float32":
        raise ObstacleError(f"a square root of {x.dtype} would not be exact")
    return activate("sqrt", total(x * x, axes, keepdims))


_REDUCTIONS: dict[str, Callable[..., Value]] = {
    "ReduceSum": total,
    "ReduceMean": mean,
    "ReduceMax": partial(reduce, "max"),
    "ReduceMin": partial(reduce, "min"),
    "ReduceL2": _norm,
}


@operator(*_REDUCTIONS)
def reduction(node: Node, x: Value, *_: Value | None) -> Value:
    axes = node.axes(x.rank, [] if node["noop_with_empty_axes"] else range(x.rank))
    return _REDUCTIONS[node.op_type](x, axes, keepdims=node["keepdims"])


@operator("ArgMax", "ArgMin")
def position(node: Node, x: Value) -> Value:
    axis = node.axis(x.rank)
    order = range(x.shape[axis])[:: -1 if node["select_last_index"] else 1]
    found = reduce(node.op_type.lower(), x.slice(axis, order), [axis], "int64", node["keepdims"])
    return lanes("lane.sub", order.start, found) if node["select_last_index"] else found


@operator("GlobalAveragePool")
def global_average(node: Node, x: Value) -> Value:
    return mean(x, range(2, x.rank))


@operator("GlobalMaxPool")
def global_max(node: Node, x: Value) -> Value:
    return reduce("max", x, range(2, x.rank))
