"""The functions of values from which operators are made, named as in NumPy where it has them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from math import prod

import numpy as np

from neuromachine.compiler.primitives import MAX_LOOPS, Copy, Lookup, Reduce
from neuromachine.isa.image import Array

from .graph import ObstacleError, Part, Position, Read, loops
from .values import HELD_AS, Operand, Value, constant, full, lanes, produce

# The most steps of a recurrence, or updates of a table, that are written out one by one.
MAX_UNROLLED = 4096


def activate(function: str, x: Value) -> Value:
    return lanes(f"activate.{function}", x)


def compare(condition: str, a: Operand, b: Operand) -> Value:
    return lanes(f"compare.{condition}", a, b, dtype="bool")


def where(mask: Value, a: Operand, b: Operand) -> Value:
    """`a` where the mask is true, else `b`. One of the two must be a value."""
    dtype = next(each.dtype for each in (a, b) if isinstance(each, Value))
    return lanes("select", mask, a, b, dtype=dtype)


def along(x: Value, axis: int, rank: int) -> Value:
    """A value of this rank, for broadcasting, whose own axes start at `axis`."""
    return x.reshape(*[1] * axis, *x.shape, *[1] * (rank - axis - x.rank))


def limits(dtype: str) -> tuple[int, int] | tuple[float, float]:
    """The lowest and the highest value of a type."""
    if dtype == "bool":
        return 0, 1
    if np.dtype(dtype).kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return -np.inf, np.inf


def widened(dtype: str) -> str:
    """The type in which to compute a result that `wrap` then narrows."""
    return "int64" if dtype in ("int8", "int16", "int32", *HELD_AS) else dtype


def wrap(x: Value, dtype: str) -> Value:
    """Keep the low bits of integers, as ONNX does. A plain store would saturate."""
    if x.dtype == dtype:
        return x
    low, high = limits(dtype)
    if low == 0:
        return lanes("lane.mod", x, high + 1, dtype=dtype)
    shifted = lanes("lane.sub", x, low, dtype="int64")
    return lanes("lane.add", lanes("lane.mod", shifted, high - low + 1), low, dtype=dtype)


def wrapping(mnemonic: str, x: Value, *others: Operand) -> Value:
    """An instruction whose integer results wrap around."""
    return wrap(lanes(mnemonic, x, *others, dtype=widened(x.dtype)), x.dtype)


def cast(x: Value, dtype: str) -> Value:
    if x.dtype == dtype:
        return x
    if dtype == "bool":
        return compare("ne", x, 0)
    if dtype == "float32":
        return lanes("copy", x, dtype=dtype)
    if x.dtype == "float32":
        return wrap(lanes("activate.trunc", x, dtype=widened(dtype)), dtype)
    if widened(dtype) == "int64" and not np.can_cast(x.dtype, dtype):
        return wrap(x, dtype)
    if x.tensor.dtype == HELD_AS.get(dtype, dtype):
        return replace(x, dtype=dtype)
    return lanes("copy", x, dtype=dtype)


def reduce(
    function: str, x: Value, axes: Sequence[int], dtype: str = "", keepdims: bool = True
) -> Value:
    """One of the machine's reductions, along axes that are counted from the first."""
    dtype = dtype or x.dtype
    long = [axis for axis in sorted(axes) if x.shape[axis] != 1]
    if len(long) > MAX_LOOPS:
        return reduce(function, reduce(function, x, long[1:], dtype), axes, keepdims=keepdims)
    positions = loops(*x.shape)
    kept = [
        Position() if axis in axes else position
        for axis, position in enumerate(positions)
        if keepdims or axis not in axes
    ]
    shape = [position.stop for position in kept]
    if x.size == 0 or (function.startswith("arg") and not long):
        neutral = dict(zip(("max", "min"), limits(dtype), strict=True)).get(function, 0)
        return full(x.graph, shape, neutral, dtype)
    if not long:
        return cast(x, dtype).reshape(*shape)
    kind, reduced = partial(Reduce, function=function), [positions[axis] for axis in long]
    return produce(x.graph, dtype, Part(kind, kept, [x.at(*positions)], reduced))


def total(x: Value, axes: Sequence[int], keepdims: bool = True) -> Value:
    return wrap(reduce("sum", x, axes, widened(x.dtype), keepdims), x.dtype)


def mean(x: Value, axes: Sequence[int], keepdims: bool = True) -> Value:
    sums = reduce("sum", x, axes, widened(x.dtype), keepdims)
    return lanes("lane.div", sums, prod(x.shape[axis] for axis in axes), dtype=x.dtype)


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    first = parts[0]
    starts = [0, *accumulate(part.shape[axis] for part in parts)]
    filled = [(part, start) for part, start in zip(parts, starts, strict=False) if part.size]
    if len(filled) == 1:
        return filled[0][0]
    axis %= first.rank
    shape = (*first.shape[:axis], starts[-1], *first.shape[axis + 1 :])
    copies = (part.as_part(axis, start) for part, start in filled)
    tensor = first.graph.produce(shape, first.tensor.dtype, copies)
    return Value.of(first.graph, tensor, first.dtype)


def stack(parts: Sequence[Value]) -> Value:
    return concatenate([part.reshape(1, *part.shape) for part in parts], 0)


def pad(x: Value, margins: Sequence[tuple[int, int]], fill: int | float = 0) -> Value:
    """Add elements before and after each axis. A negative margin removes some."""
    spans = [range(-low, n + high) for n, (low, high) in zip(x.shape, margins, strict=True)]
    if x.size == 0 or not all(spans):
        return full(x.graph, [len(span) for span in spans], fill, x.dtype)
    if all(max(margin) <= 0 for margin in margins):
        for axis, span in enumerate(spans):
            x = x.slice(axis, span)
        return x
    positions = loops(*map(len, spans))
    sources = [position + span.start for position, span in zip(positions, spans, strict=True)]
    return produce(x.graph, x.dtype, Part(Copy, positions, [x.at(*sources, fill=fill)]))


def from_start(indices: Value, length: int) -> Value:
    """Count negative indices from the end. Those out of range stay so, and the machine traps."""
    if indices.is_constant and indices.size:
        array = indices.array
        if array.min() < -length or array.max() >= length:
            raise ObstacleError(f"an index is outside an axis of {length}")
        return indices if array.min() >= 0 else constant(indices.graph, array % length)
    return lanes("muladd", compare("lt", indices, 0), length, indices, dtype=indices.dtype)


def take(x: Value, indices: Value | Array, axis: int) -> Value:
    """The elements at these positions, from 0 up, along an axis. The indices' axes replace it."""
    if not isinstance(indices, Value):
        indices = constant(x.graph, indices.astype(np.int32))
    axis %= x.rank
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    if indices.size == 0:
        return full(x.graph, (*before, *indices.shape, *after), 0, x.dtype)
    if indices.is_constant and (regular := _regular(x, indices.array.ravel(), axis)):
        return regular.reshape(*before, *indices.shape, *after)
    outer, chosen, inner = loops(*before), loops(*indices.shape), loops(*after)
    table = [*outer, Position(), *inner]
    return gather(x, axis, table, indices.at(*chosen), [*outer, *chosen, *inner])


def gather(
    x: Value, axis: int, table: Sequence[Position], indices: Read, positions: Sequence[Position]
) -> Value:
    """A lookup along an axis of `x`, whose other axes are read at the positions `table`."""
    if x.shape[axis] == 0:
        raise ObstacleError("it picks elements from an empty axis")
    own = x.tensor_axis(axis)
    if own is None or not x.is_affine:
        x, own = x.stored(), axis
    part = Part(partial(Lookup, axis=own), positions, [x.at(*table), indices])
    return produce(x.graph, x.dtype, part)


def _regular(x: Value, indices: Array, axis: int) -> Value | None:
    """A view in place of a lookup, if the indices go in even steps and repeat equally often."""
    repeats = int(np.argmax(indices != indices[0])) or indices.size
    first, last = int(indices[0]), int(indices[-1])
    step = int(indices[repeats]) - first if repeats < indices.size else 1
    positions = range(first, last + step, step)
    if len(positions) * repeats != indices.size or (np.repeat(positions, repeats) != indices).any():
        return None
    before, after = (*x.shape[:axis], len(positions)), x.shape[axis + 1 :]
    once = x.slice(axis, positions).reshape(*before, 1, *after)
    return once.broadcast_to((*before, repeats, *after))
