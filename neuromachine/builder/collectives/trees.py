"""Trees that span the fabric: along the root's line of the last dimension, then from each node
reached along the dimension before, and so on. No message takes a longer way than it must.

`parent` and `children` emit conditions and loops around the code that their caller emits.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

from ..arithmetic import Number, modulo, plus, times
from ..code import Code
from ..processor import Variable
from .lines import Line


class Chain:
    """A line's part of a tree, in which each node passes on to its neighbour.

    `offset` counts the steps from the line's root to this node, and has their direction's sign.
    """

    def __init__(self, line: Line, root: Number) -> None:
        self.line, self.code = line, line.code
        centre = line.position(root)
        self.offset = plus(line.here, -centre)
        arms: dict[int, Number] = {1: line.side - 1 - centre, -1: centre}
        if line.closed:
            arms = dict(line.reach)
            self.offset = plus(modulo(plus(self.offset, arms[-1]), line.side), -arms[-1])
        self.arms = {way: arm for way, arm in arms.items() if not isinstance(arm, int) or arm}
        self.longest = max(x if isinstance(x, int) else line.side - 1 for x in arms.values())
        # How many nodes lie beyond this one in each direction, seen from the root.
        self.beyond = {way: self._beyond(way) for way in self.arms}

    @contextmanager
    def parent(self) -> Iterator[Number]:
        """Run a block with the parent's id, on all nodes but the line's root."""
        with self.code.when(self.offset, "!=", 0):
            yield self.line.node(self.line.away(self._steps_to_parent()))

    def children(self, *, nearest_first: bool) -> Iterator[Number]:
        """The positions of this node's children."""
        for gap in self._gaps(nearest_first):
            for direction, beyond in self.beyond.items():
                with self.code.when(gap, "<=", beyond):
                    yield self.line.away(times(gap, direction))

    def _beyond(self, direction: int) -> Variable:
        depth = times(self.offset, direction)
        count = self.code.calculate("sub", self.arms[direction], depth)
        if -direction in self.arms:
            with self.code.when(depth, "<", 0):
                count.set(0)
        return count

    def _steps_to_parent(self) -> Number:
        return self._towards_root(1)

    def _towards_root(self, distance: Number) -> Number:
        if len(self.arms) == 1:
            return times(distance, -next(iter(self.arms)))
        steps = self.code.variable(distance)
        with self.code.when(self.offset, ">", 0):
            self.code.emit("sub", steps, 0, steps)
        return steps

    def _gaps(self, nearest_first: bool) -> Iterable[Number]:
        return [1]


class Binomial(Chain):
    """The nodes reached double at each level: the parent clears the lowest bit of the distance."""

    def __init__(self, line: Line, root: Number) -> None:
        super().__init__(line, root)
        self.span: Number = 1
        if self.longest > 1:
            # A number and its negative have the same lowest bit. The root's is above all others.
            marked = self.offset | 1 << self.longest.bit_length()
            self.span = marked & -marked

    def _steps_to_parent(self) -> Number:
        return self._towards_root(self.span)

    def _gaps(self, nearest_first: bool) -> Iterator[Number]:
        if self.longest == 1:
            yield 1
            return
        gap = self.code.variable(1) if nearest_first else self.code.calculate("shr", self.span, 1)
        with self.code.forever():
            self.code.leave_if(gap, "==", self.span if nearest_first else 0)
            yield gap
            self.code.emit("shl" if nearest_first else "shr", gap, gap, 1)


class Star(Chain):
    """The line's root deals with every other node itself."""

    def _steps_to_parent(self) -> Number:
        return -self.offset

    def _gaps(self, nearest_first: bool) -> Iterator[Number]:
        with self.code.when(self.offset, "==", 0), self.code.repeat(self.longest) as turn:
            yield turn + 1 if nearest_first else self.longest - turn


def branches(
    code: Code, shape: type[Chain], root: Number, dimensions: Iterable[int]
) -> Iterator[Chain]:
    """The lines of the tree that pass through this node."""
    for dimension in dimensions:
        stride = code.topology.strides[dimension]
        here, there = modulo(code.id, stride), modulo(root, stride)
        with code.when(here, "==", there) if stride > 1 else nullcontext():
            yield shape(Line(code, dimension), root)
