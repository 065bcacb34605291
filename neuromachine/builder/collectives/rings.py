"""Slabs that move from neighbour to neighbour, in both directions at once.

On a side of two this is one exchange, so a hypercube halves and doubles.
"""

from collections.abc import Iterator
from contextlib import nullcontext

from neuromachine.isa.operands import View

from ..arithmetic import Number, plus, times
from .lines import Line, Slabs, combine, post, receive


def spread_slabs(line: Line, x: View) -> None:
    """Every node starts with its own slab, and ends with all of the line's."""
    ring = _Ring(line, x)
    for step in ring.steps():
        for neighbour, rows in ring.ahead(step):
            post(line.code, rows, neighbour)
        for neighbour, rows in ring.behind(step):
            receive(line.code, rows, neighbour)


def reduce_slabs(line: Line, x: View, function: str) -> None:
    """Spreading run backwards: each slab travels to its owner, and is reduced on the way."""
    # On one-way links it must run backwards from a spreading that goes against them.
    ring = _Ring(line, x, sense=-1 if line.code.topology.one_way else 1)
    for turn in ring.steps():
        step = line.reach[1] - 1 - turn
        for neighbour, rows in ring.behind(step):
            post(line.code, rows, neighbour)
        for neighbour, rows in ring.ahead(step):
            combine(line.code, function, rows, neighbour, ring.slabs.most_rows)


class _Ring:
    """The slabs that cross this node's links at each step of spreading."""

    def __init__(self, line: Line, x: View, sense: int = 1) -> None:
        self.line, self.slabs, self.sense = line, Slabs(line, x), sense
        self.positions = {1: line.away(sense)}
        self.positions[-1] = self.positions[1] if line.side == 2 else line.away(-sense)
        self.neighbours = {way: line.node(position) for way, position in self.positions.items()}

    def steps(self) -> Iterator[Number]:
        count = self.line.reach[1]
        with self.line.code.repeat(count) if count > 1 else nullcontext(0) as step:
            yield step

    def ahead(self, step: Number) -> Iterator[tuple[Number, View]]:
        """For each direction, the node in front, and the slab that has come `step` steps."""
        return self._crossings(step, step, 1)

    def behind(self, step: Number) -> Iterator[tuple[Number, View]]:
        """For each direction, the node at the back, and the slab that it passes on."""
        return self._crossings(step, plus(step, 1), -1)

    def _crossings(
        self, step: Number, travelled: Number, side: int
    ) -> Iterator[tuple[Number, View]]:
        line = self.line
        for direction in line.directions:
            # Round a ring of even length, one direction has a step less to go.
            is_short, way = line.reach[direction] < line.reach[1], direction * side
            with line.code.when(step, "<", line.reach[direction]) if is_short else nullcontext():
                origin = line.away(times(travelled, -direction * self.sense))
                with (
                    line.has(self.positions[way], way),
                    line.has(origin, -direction),
                    self.slabs.at(origin) as rows,
                ):
                    yield self.neighbours[way], rows
