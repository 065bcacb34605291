"""The fabric as lines of nodes. Collectives work along the lines of one dimension after another."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from neuromachine.errors import InputError
from neuromachine.isa.operands import Scalar, View
from neuromachine.isa.table import HOST
from neuromachine.machine import Topology

from ..arithmetic import Number, modulo, over, plus, times
from ..code import Code
from ..processor import USER_TAGS
from ..shares import Split, extent

# One tag serves all collectives, because two nodes send and receive in the same order.
TAG = USER_TAGS


def post(code: Code, x: View, target: Scalar) -> None:
    """Collectives never wait for a receiver, so they suit both kinds of channel."""
    code.emit("post", x, target, TAG)


def receive(code: Code, y: View, source: Scalar) -> None:
    code.emit("receive", y, source, TAG)


def combine(code: Code, function: str, y: View, source: Scalar, most_rows: int) -> None:
    """Receive values, and reduce them into `y`, whose first extent may be a variable."""
    arrived = code.scratch((most_rows, *y.window(0, 0).fixed_shape[1:]), y.dtype)
    arrived = arrived.window(0, y.shape[0])
    receive(code, arrived, source)
    if most_rows:
        code.lane(function, y, y, arrived)


def dimensions(code: Code) -> list[int]:
    """Those in which there is more than one node, x first."""
    if code.writer.nodes == (HOST,):
        raise InputError("the host takes no part in collectives; use feed and collect")
    return [dimension for dimension, side in enumerate(code.topology.sides) if side > 1]


def is_closed(topology: Topology, side: int) -> bool:
    """Whether the ends of a line are neighbours."""
    return topology.wraps or side == 2


def reach(topology: Topology, side: int, direction: int = 1) -> int:
    """The most steps that data take along a line in one direction, if they go the shorter way."""
    if topology.one_way:
        return side - 1 if direction > 0 else 0
    return (side - (direction < 0)) // 2 if is_closed(topology, side) else side - 1


class Line:
    """The nodes that differ from this one in one coordinate, their position on the line."""

    def __init__(self, code: Code, dimension: int) -> None:
        self.code = code
        self.side = code.topology.sides[dimension]
        self.stride = code.topology.strides[dimension]
        self.closed = is_closed(code.topology, self.side)
        self.is_last = self.stride * self.side == code.topology.count
        self.reach = {way: reach(code.topology, self.side, way) for way in (1, -1)}
        self.directions = [way for way, steps in self.reach.items() if steps]
        self.here = self.position(code.id)
        self.origin = code.id - times(self.here, self.stride)

    def position(self, node: Number) -> Number:
        steps = over(node, self.stride)
        return steps if self.is_last else modulo(steps, self.side)

    def away(self, steps: Number) -> Number:
        """The position some steps from here. It may be off a line that is not closed."""
        position = plus(self.here, steps)
        return modulo(position, self.side) if self.closed else position

    def node(self, position: Number) -> Number:
        return self.origin + times(position, self.stride)

    def has(self, position: Number, direction: int) -> AbstractContextManager[None]:
        """Run a block only if a position that lies in this direction is on the line."""
        if self.closed:
            return nullcontext()
        if direction > 0:
            return self.code.when(position, "<", self.side)
        return self.code.when(position, ">=", 0)


class Slabs:
    """A tensor's rows, by the positions of a line.

    A position stands for the shares of its own node and of all that differ from it only in earlier
    dimensions. Their ids follow each other, so their rows do too.
    """

    def __init__(self, line: Line, x: View) -> None:
        self.line, self.x = line, x
        self.split = Split(extent(x), line.code.topology.count)
        self.most_rows = self.split.longest * line.stride
        whole = line.stride * line.side
        self.first_node = 0 if line.is_last else times(over(line.code.id, whole), whole)

    @contextmanager
    def at(self, position: Number) -> Iterator[View]:
        """Run a block with the rows of a position, unless there are none."""
        line = self.line
        node = plus(self.first_node, times(position, line.stride))
        sparse = self.split.rows < self.split.nodes
        with line.code.when(node, "<", self.split.rows) if sparse else nullcontext():
            yield self.split.part(self.x, node, line.stride)
