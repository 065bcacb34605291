"""Weighted sums."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from neuromachine.compiler.primitives import MAX_LOOPS, Contract, Map

from .functions import widened, wrap
from .graph import Graph, ObstacleError, Part, Position, Read, loops, loops_of
from .values import Value, broadcast_shape, full, produce

Factor: TypeAlias = tuple[Value, Sequence[Position]]


def contract(
    positions: Sequence[Position], summed: Sequence[Position], x: Factor, w: Factor, dtype: str = ""
) -> Value:
    """The sums of `x * w`, each a value and where it is read. The lanes span the weights `w`."""
    graph, dtype = x[0].graph, dtype or x[0].dtype
    if x[0].size == 0 or w[0].size == 0:
        return full(graph, [position.stop for position in positions], 0, dtype)
    inputs, weights = (value.at(*at) for value, at in (x, w))
    weights, scales = _narrowed(graph, weights, summed)
    y = produce(graph, widened(dtype), Part(Contract, positions, [inputs, weights], summed))
    if scales:
        scaling = partial(Map, mnemonic="lane.mul")
        y = produce(graph, dtype, Part(scaling, positions, [y.at(*positions), scales]))
    return wrap(y, dtype)


def _narrowed(graph: Graph, weights: Read, summed: Sequence[Position]) -> tuple[Read, Read | None]:
    """Quantised weights stay integers if each sum has one scale, which then multiplies the sum."""
    if weights.tensor not in graph.quantised:
        return weights, None
    integers, scales = graph.quantised[weights.tensor]
    pairs = zip(weights.positions, scales.shape, strict=True)
    at = [position if length > 1 else Position() for position, length in pairs]
    if set(loops_of(at)) & set(loops_of(summed)):
        return weights, None
    return Read(integers, weights.positions), Read(scales, at)


def matmul(a: Value, b: Value, dtype: str = "") -> Value:
    """NumPy's `a @ b`."""
    inner = max(b.rank - 2, 0)
    if a.shape[-1] != b.shape[inner]:
        raise ObstacleError(f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
    batch = loops(*broadcast_shape(a.shape[:-2], b.shape[:-2]))
    rows, columns = loops(*a.shape[-2:-1]), loops(*b.shape[inner + 1 :])
    positions = [*batch, *rows, *columns]
    # A flattened axis is summed by a loop for each of its digits, which saves a copy.
    lengths = [digit.extent for digit in max(a.axes[-1], b.axes[inner], key=len)]
    if len(lengths) + len(loops_of(positions)) > MAX_LOOPS:
        lengths = [a.shape[-1]]
    summed = loops(*lengths)

    def stacked(x: Value) -> list[Position]:
        own = zip(reversed(batch), reversed(x.shape[:-2]), strict=False)
        return [position if length != 1 else Position() for position, length in own][::-1]

    left = a.reshape(*a.shape[:-1], *lengths), [*stacked(a), *rows, *summed]
    right = (
        b.reshape(*b.shape[:inner], *lengths, *b.shape[inner + 1 :]),
        [*stacked(b), *summed, *columns],
    )
    left_is_weights = not b.tensor.is_shared and (a.tensor.is_shared or not loops_of(columns))
    x, w = (right, left) if left_is_weights else (left, right)
    return contract(positions, summed, x, w, dtype)
