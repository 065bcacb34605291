"""Operators whose positions are data."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from neuromachine.compiler.primitives import Lookup

from ..functions import MAX_UNROLLED, cast, from_start, gather, take, widened, wrapping
from ..graph import ObstacleError, Part, Position, loops
from ..node import Node, operator
from ..values import Value, constant, full, lanes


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
    update = node.choice("reduction", _UPDATES, "none")
    return update(table, rows, updates).reshape(*x.shape)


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


def _scatter(table: Value, rows: Value, updates: Value, update: str = "set") -> Value:
    table = table.stored()
    number, column = loops(*updates.shape)
    arguments = [table.at(Position(), column), rows.at(number), updates.at(number, column)]
    part = Part(partial(Lookup, axis=0, update=update), [Position(), column], arguments, [number])
    tensor = table.graph.produce(table.shape, table.tensor.dtype, [part])
    return Value.of(table.graph, tensor, table.dtype)


def _totals(table: Value, rows: Value, updates: Value) -> Value:
    wide = widened(table.dtype)
    return _scatter(cast(table, wide), rows, cast(updates, wide), "add")


def _added(table: Value, rows: Value, updates: Value) -> Value:
    return cast(_totals(table, rows, updates), table.dtype)


def _averaged(table: Value, rows: Value, updates: Value) -> Value:
    totals = _totals(table, rows, updates)
    once, each = (full(rows.graph, (x.shape[0], 1), 1, totals.dtype) for x in (table, updates))
    counts = _scatter(once, rows, each, "add")
    if table.dtype != "float32":  # Integers round down.
        totals -= lanes("lane.mod", totals, counts)
    return lanes("lane.div", totals, counts, dtype=table.dtype)


def _one_by_one(mnemonic: str, table: Value, rows: Value, updates: Value) -> Value:
    """The machine only sets and adds. Rows may repeat, so other updates go one at a time."""
    if rows.size > MAX_UNROLLED:
        raise ObstacleError(f"it has {rows.size} updates; the limit is {MAX_UNROLLED}")
    for number in range(rows.size):
        row, new = (each.slice(0, range(number, number + 1)) for each in (rows, updates))
        table = _scatter(table, row, wrapping(mnemonic, take(table, row, 0), new))
    return table


_UPDATES: dict[str, Callable[[Value, Value, Value], Value]] = {
    "none": _scatter,
    "add": _added,
    "mean": _averaged,
    **{name: partial(_one_by_one, f"lane.{name}") for name in ("mul", "max", "min")},
}
