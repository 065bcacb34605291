"""Dividing the rows of a tensor among the nodes."""

from dataclasses import dataclass

from numpy.typing import DTypeLike

from neuromachine.errors import InputError
from neuromachine.isa.operands import View

from .arithmetic import Number, plus, smaller, times
from .code import Code


@dataclass(frozen=True)
class Split:
    """Rows in order of node id, as `numpy.array_split` gives them: longer shares come first."""

    rows: int
    nodes: int

    @property
    def longest(self) -> int:
        return -(-self.rows // self.nodes)

    @property
    def owners(self) -> int:
        """How many nodes have any rows."""
        return min(self.rows, self.nodes)

    def span(self, node: Number, count: int = 1) -> tuple[Number, Number]:
        """The first row, and the number of rows, of `count` nodes from `node` on."""
        each, spare = divmod(self.rows, self.nodes)
        if not spare:
            return times(node, each), each * count
        earlier = smaller(node, spare)
        return plus(times(node, each), earlier), plus(smaller(spare - earlier, count), each * count)

    def part(self, x: View, node: Number, count: int = 1, axis: int = 0) -> View:
        return x.window(*self.span(node, count), axis)


class Share:
    """This node's share of some rows: `length` of them from `start`. It may be empty."""

    def __init__(self, code: Code, rows: int) -> None:
        if rows < 0:
            raise InputError(f"cannot share {rows} rows")
        self.code = code
        self.split = Split(int(rows), code.topology.count)
        self.start, self.length = self.split.span(code.id)

    def of(self, x: View, axis: int = 0) -> View:
        """This node's part of a tensor that has all the rows."""
        self.check(x, axis)
        return x.window(self.start, self.length, axis)

    def check(self, x: View, axis: int = 0) -> None:
        if extent(x, axis) != self.split.rows:
            raise InputError(f"shape {x.shape} does not have {self.split.rows} along axis {axis}")

    def tensor(self, *row_shape: int, dtype: DTypeLike = "float32", name: str = "") -> View:
        """A new tensor with this node's rows only."""
        longest = self.code.tensor((self.split.longest, *row_shape), dtype, name)
        return longest.window(0, self.length)


def extent(x: View, axis: int = 0) -> int:
    """The length of an axis that is to be divided among the nodes."""
    length = x.shape[axis] if axis < x.rank else None
    if not isinstance(length, int):
        raise InputError(f"only an axis of fixed length can be shared, not {axis} of {x.shape}")
    return length
