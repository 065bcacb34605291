"""All-to-all: from a matrix that is shared by rows to the same matrix shared by columns."""

from collections.abc import Iterator
from contextlib import nullcontext
from math import prod

from neuromachine.errors import InputError
from neuromachine.isa.operands import ELEMENT_BYTES, View

from ..arithmetic import Number, modulo
from ..code import Code
from ..shares import Share, Split, extent
from .estimates import Estimates
from .lines import Line, dimensions, post, receive


def all_to_all(code: Code, y: View, x: View) -> None:
    """`x` holds this node's rows of a matrix, and `y` gets its columns. Axes may follow.

    For a matrix of `n` by `m`, `x` has the shape `(share of n, m)`, and `y` `(n, share of m)`.
    """
    rows, columns = Share(code, extent(y, 0)), Share(code, extent(x, 1))
    if y.rank < 2 or (y.dtype, y.shape[2:]) != (x.dtype, x.shape[2:]):
        raise InputError("all_to_all's tensors must agree in type, and in all axes after two")
    x, y = _own_part(x, rows, axis=0), _own_part(y, columns, axis=1)
    count, rest = code.topology.count, x.window(0, 0).fixed_shape[2:]
    padded = (count, rows.split.longest, columns.split.longest, *rest)
    estimates = Estimates(code.settings, prod(padded) * ELEMENT_BYTES[x.dtype])
    is_full = rows.split.owners == columns.split.owners == count
    if len(dimensions(code)) > 1 and is_full and estimates.prefers_stages():
        _in_stages(code, y, x, code.scratch(padded, x.dtype))
    else:
        _directly(code, y, x, rows, columns)


def _own_part(x: View, share: Share, axis: int) -> View:
    given = x.shape[axis]
    if isinstance(given, int) and given != share.split.longest:
        raise InputError(f"axis {axis} of shape {x.shape} is not a share of {share.split.rows}")
    return x.window(0, share.length, axis)


def _directly(code: Code, y: View, x: View, rows: Share, columns: Share) -> None:
    """One message for each pair of nodes, which keeps the links of all dimensions busy at once."""
    for target in _partners(code, rows.split, columns.split, direction=1):
        post(code, columns.split.part(x, target, axis=1), target)
    code.copy(rows.of(y), columns.of(x, axis=1))
    for source in _partners(code, columns.split, rows.split, direction=-1):
        receive(code, rows.split.part(y, source), source)


def _partners(code: Code, own: Split, theirs: Split, direction: int) -> Iterator[Number]:
    """The other nodes that have a share, if this one has. Each node starts with another."""
    if not theirs.owners:
        return
    sparse = own.owners < own.nodes
    with (
        code.when(code.id, "<", own.owners) if sparse else nullcontext(),
        code.repeat(theirs.owners) as turn,
    ):
        partner = modulo(code.id + turn if direction > 0 else code.id - turn, theirs.owners)
        with code.when(partner, "!=", code.id):
            yield partner


def _in_stages(code: Code, y: View, x: View, blocks: View) -> None:
    """Far fewer messages: each dimension in turn swaps blocks, which are padded to one size."""
    count = code.topology.count
    for padded, parts in _blocks_of(_swapped(x, 0), _swapped(blocks, 1)):
        code.copy(padded, parts)
    for dimension in dimensions(code):
        line = Line(code, dimension)
        by_position = blocks.reshape(count // line.stride // line.side, line.side, -1)
        with code.repeat(line.side, start=1) as turn:
            position = modulo(line.here + turn, line.side)
            post(code, by_position[:, position], line.node(position))
        with code.repeat(line.side, start=1) as turn:
            position = modulo(line.here - turn, line.side)
            receive(code, by_position[:, position], line.node(position))
    for padded, parts in _blocks_of(y, blocks):
        code.copy(parts, padded)


def _swapped(x: View, axis: int) -> View:
    """The view with an axis and the next one exchanged."""
    return x.transpose(*range(axis), axis + 1, axis, *range(axis + 2, x.rank))


def _blocks_of(x: View, blocks: View) -> Iterator[tuple[View, View]]:
    """The longer shares of `x`, then the shorter, each with its place in the padded blocks."""
    nodes = extent(blocks)
    each, spare = divmod(extent(x), nodes)
    for first, count, length in ((0, spare, each + 1), (spare, nodes - spare, each)):
        if count:
            parts = x[first * (each + 1) :].strided(
                (count, length, *x.shape[1:]), (length * x.strides[0], *x.strides)
            )
            yield blocks[first : first + count, :length].window(0, x.shape[1], axis=2), parts
