"""Operators whose positions are data."""

from functools import partial
from math import prod

import numpy as np

from neuromachine.compiler.primitives import Lookup

from ..functions import MAX_UNROLLED, cast, from_start, gather, take, widened
from ..graph import ObstacleError, Part, Position, loops
from ..node import Node, operator
from ..values import Value, constant, full
from .elementwise import wrapping

_REDUCTIONS = {"none": "set", "add": "add", "mul": "mul", "max": "max", "min": "min"}


@operator("Gather")
def gather_slices(node: Node, x: Value, indices: Value) -> Value:
    axis = node.axis(x.rank)
    return take(x, from_start(indices, x.shape[axis]), axis)


@operator("GatherElements")
def gather_elements(node: Node, x: Value, indices: Value) -> Value:
    axis, positions = node.axis(x.rank), loops(*indices.shape)
    table = [Position() if each == axis else position for each, position in enumerate(positions)]
    if indices.rank != x.rank or any(a.stop > n for a, n in zip(table, x.shape, strict=True)):
        raise ObstacleError(f"indices of shape {list(indices.shape)} exceed {list(x.shape)}")
    return gather(x, axis, table, from_start(indices, x.shape[axis]).at(*positions), positions)


@operator("ScatterND")
def scatter_slices(node: Node, x: Value, indices: Value, updates: Value) -> Value:
    depth, count = indices.shape[-1], prod(indices.shape[:-1])
    if depth > x.rank or updates.shape != indices.shape[:-1] + x.shape[depth:]:
        raise ObstacleError(f"updates of shape {list(updates.shape)} do not suit its indices")
    if updates.size == 0:
        return x
    table = x.reshape(prod(x.shape[:depth]), prod(x.shape[depth:]))
    rows = _flat_rows(indices.reshape(count, depth), x.shape[:depth])
    updates = updates.reshape(count, table.shape[1])
    update = node.choice("reduction", _REDUCTIONS, "none")
    if update == "set":
        return _scatter(table, rows, updates, update).reshape(*x.shape)
    if update == "add":
        total = _scatter(cast(table, widened(x.dtype)), rows, updates, update)
        return cast(total, x.dtype).reshape(*x.shape)
    # The machine only sets and adds. Rows may repeat, so other updates go one at a time.
    if count > MAX_UNROLLED:
        raise ObstacleError(f"{count} updates by {update} exceed the limit of {MAX_UNROLLED}")
    for number in range(count):
        row, new = (each.slice(0, range(number, number + 1)) for each in (rows, updates))
        table = _scatter(table, row, wrapping(f"lane.{update}", take(table, row, 0), new), "set")
    return table.reshape(*x.shape)


def _flat_rows(indices: Value, lengths: tuple[int, ...]) -> Value:
    """The row of a flattened table that each tuple of indices names."""
    rows = full(indices.graph, indices.shape[:1], 0, "int64")
    for axis, length in enumerate(lengths):
        own = from_start(indices.pick(1, axis), length)
        if len(lengths) == 1:
            return own
        # A lookup, not a product, so that an index out of range traps instead of hitting a row.
        starts = np.arange(length) * prod(lengths[axis + 1 :])
        rows = rows + take(constant(indices.graph, starts), own, 0)
    return rows


def _scatter(table: Value, rows: Value, updates: Value, update: str) -> Value:
    table = table.stored()
    number, column = loops(*updates.shape)
    arguments = [table.at(Position(), column), rows.at(number), updates.at(number, column)]
    part = Part(partial(Lookup, axis=0, update=update), [Position(), column], arguments, [number])
    tensor = table.graph.produce(table.shape, table.tensor.dtype, [part])
    return Value.of(table.graph, tensor, table.dtype)
