"""Weighted sums."""

from collections.abc import Sequence

from neuromachine.compiler.primitives import Contract

from .functions import widened, wrap
from .graph import ObstacleError, Part, Position, loops
from .values import Value, broadcast_shape, full, produce


def contract(
    positions: Sequence[Position],
    summed: Sequence[Position],
    x: tuple[Value, Sequence[Position]],
    w: tuple[Value, Sequence[Position]],
    dtype: str = "",
) -> Value:
    """The sums of `x * w`, each a value and where it is read. The lanes span the weights `w`."""
    graph, dtype = x[0].graph, dtype or x[0].dtype
    if x[0].size == 0 or w[0].size == 0:
        return full(graph, [position.stop for position in positions], 0, dtype)
    part = Part(Contract, positions, [value.at(*at) for value, at in (x, w)], summed)
    return wrap(produce(graph, widened(dtype), part), dtype)


def matmul(a: Value, b: Value, dtype: str = "") -> Value:
    """NumPy's `a @ b`."""
    rows, columns = loops(*a.shape[-2:-1]), loops(*b.shape[1:][-1:])
    if a.shape[-1] != b.shape[-2:][0]:
        raise ObstacleError(f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
    batch, summed = loops(*broadcast_shape(a.shape[:-2], b.shape[:-2])), loops(a.shape[-1])

    def stacked(x: Value) -> list[Position]:
        own = zip(reversed(batch), reversed(x.shape[:-2]), strict=False)
        return [position if length != 1 else Position() for position, length in own][::-1]

    left, right = (a, [*stacked(a), *rows, *summed]), (b, [*stacked(b), *summed, *columns])
    left_is_weights = not b.is_constant and (a.is_constant or not any(c.terms for c in columns))
    x, w = (right, left) if left_is_weights else (left, right)
    return contract([*batch, *rows, *columns], summed, x, w, dtype)
