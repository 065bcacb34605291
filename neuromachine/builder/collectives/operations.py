"""The collectives that work in place. Below, `P` counts nodes and `B` the bytes of `x`."""

from math import prod

from neuromachine.errors import InputError, unknown
from neuromachine.isa.operands import View

from ..arithmetic import Number
from ..code import Code
from ..shares import Split
from .estimates import Estimates
from .lines import Line, Slabs, combine, dimensions, post, receive
from .rings import reduce_slabs, spread_slabs
from .trees import Binomial, Chain, Star, branches

_LANE_FUNCTIONS = {"sum": "add", "max": "max", "min": "min"}


def broadcast(code: Code, x: View, root: Number = 0) -> None:
    """Give every node the root's `x`. The payload is `(P - 1) * B`."""
    check_root(code, root)
    x = _as_rows(x)
    chunks = min(Estimates(code.settings, x.size_bytes).chunks(), x.fixed_shape[0])
    if chunks <= 1:
        _descend(code, x, root, Binomial)
        return
    with code.repeat(chunks) as chunk:
        _descend(code, Split(x.fixed_shape[0], chunks).part(x, chunk), root, Chain)


def scatter(code: Code, x: View, root: Number = 0) -> None:
    """Give every node its share of the root's `x`. Other rows may be overwritten on the way."""
    check_root(code, root)
    for tree in branches(code, Star, root, reversed(dimensions(code))):
        slabs = Slabs(tree.line, x)
        with tree.parent() as parent, slabs.at(tree.line.here) as rows:
            receive(code, rows, parent)
        for child in tree.children(nearest_first=False):
            with slabs.at(child) as rows:
                post(code, rows, tree.line.node(child))


def gather(code: Code, x: View, root: Number = 0) -> None:
    """Give the root every node's share of `x`. Elsewhere, rows outside the share may change."""
    check_root(code, root)
    for tree in branches(code, Star, root, dimensions(code)):
        slabs = Slabs(tree.line, x)
        for child in tree.children(nearest_first=True):
            with slabs.at(child) as rows:
                receive(code, rows, tree.line.node(child))
        with tree.parent() as parent, slabs.at(tree.line.here) as rows:
            post(code, rows, parent)


def all_gather(code: Code, x: View) -> None:
    """Give every node every node's share of `x`. The payload is `(P - 1) * B`."""
    for dimension in dimensions(code):
        spread_slabs(Line(code, dimension), x)


def reduce_scatter(code: Code, x: View, function: str = "sum") -> None:
    """Reduce `x` over the nodes, each getting its share. Other rows are left partly reduced.

    The payload is `(P - 1) * B`.
    """
    lane_function = _lane_function(function)
    for dimension in reversed(dimensions(code)):
        reduce_slabs(Line(code, dimension), x, lane_function)


def all_reduce(code: Code, x: View, function: str = "sum") -> None:
    """Reduce `x` over the nodes. The payload is `2 * (P - 1) * B`.

    Each element is finished on one node and then copied, so all nodes get the same bits.
    """
    lane_function, x = _lane_function(function), _as_rows(x)
    rows, topology = x.fixed_shape[0], code.topology
    if is_long(code, x):
        reduce_scatter(code, x, function)
        all_gather(code, x)
        return
    middles = [(side - 1) // 2 for side in topology.sides]
    centre = sum(map(prod, zip(middles, topology.strides, strict=True)))
    for tree in branches(code, Binomial, centre, dimensions(code)):
        for child in tree.children(nearest_first=True):
            combine(code, lane_function, x, tree.line.node(child), rows)
        with tree.parent() as parent:
            post(code, x, parent)
    _descend(code, x, centre, Binomial)


def is_long(code: Code, x: View) -> bool:
    """Whether `all_reduce` of these rows is `reduce_scatter` and `all_gather`, and not a tree."""
    estimates = Estimates(code.settings, x.size_bytes)
    return x.fixed_shape[0] >= code.topology.count and estimates.rings_ps() < estimates.tree_ps()


def barrier(code: Code) -> None:
    """Let no node go on until all have come here. It takes `2 * (P - 1)` empty messages."""
    all_reduce(code, code.scratch((0,), "int8"))


def check_root(code: Code, root: Number) -> None:
    if isinstance(root, int) and not 0 <= root < code.topology.count:
        raise InputError(f"the root must be from 0 to {code.topology.count - 1}, not {root}")


def _descend(code: Code, x: View, root: Number, shape: type[Chain]) -> None:
    for tree in branches(code, shape, root, reversed(dimensions(code))):
        with tree.parent() as parent:
            receive(code, x, parent)
        for child in tree.children(nearest_first=False):
            post(code, x, tree.line.node(child))


def _as_rows(x: View) -> View:
    """As many rows as possible, so that they divide evenly."""
    return x.reshape(-1) if x.is_dense else x


def _lane_function(function: str) -> str:
    if function not in _LANE_FUNCTIONS:
        raise unknown("reduction", function, _LANE_FUNCTIONS)
    return _LANE_FUNCTIONS[function]
