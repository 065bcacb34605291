"""Grids and tori. A ring is a torus of one dimension, and a hypercube a grid of side two."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from neuromachine.errors import InputError, unknown

MAX_NODES = 2**22
FORMS = {
    "grid:XxY[xZ..]": "Each node is linked to its neighbours",
    "torus:XxY[xZ..]": "A grid whose edges wrap round",
    "ring:N": "A torus of one dimension",
    "hypercube:D": "A grid of side two in D dimensions",
    "edges:A-B,C-D,..": "Any fabric, by the pairs of nodes that are linked",
    "FILE.csv": "The same, from the columns source and target",
}
NO_LINK = -3  # Neither a node, the host nor "any node".

Nodes = TypeVar("Nodes", int, NDArray[np.int64])


@dataclass(frozen=True)
class Topology:
    """The shape of the fabric. Node id = x + X * y + X * Y * z."""

    name: str
    sides: tuple[int, ...]
    wraps: bool
    one_way: bool = False  # Routes go upwards only.
    networks: int = 1  # A second one has the links that go downwards.
    is_regular: ClassVar[bool] = True

    @property
    def label(self) -> str:
        """What to call it in a sentence."""
        return self.name

    @cached_property
    def count(self) -> int:
        return prod(self.sides)

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """How much the id grows with one step along each dimension."""
        return tuple(prod(self.sides[:dimension]) for dimension in range(len(self.sides)))

    @cached_property
    def ports(self) -> tuple[tuple[int, int], ...]:
        """The (dimension, step) of each of a node's links. One link serves a side of two."""
        return tuple(
            (dimension, step)
            for dimension, side in enumerate(self.sides)
            for step in (1, -1)[: min(side - 1, self.networks if self.one_way else 2)]
        )

    def coordinates(self, node: Nodes) -> list[Nodes]:
        return [node // step % side for step, side in zip(self.strides, self.sides, strict=True)]

    def neighbours(self, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        """The table of links: for each node and port, the node reached, or `NO_LINK`."""
        table = np.empty((len(nodes), len(self.ports)), np.int64)
        coordinates = self.coordinates(nodes)
        for port, (dimension, step) in enumerate(self.ports):
            side, here = self.sides[dimension], coordinates[dimension]
            table[:, port] = nodes + ((here + step) % side - here) * self.strides[dimension]
            if not self.wraps and side > 2:
                table[(here + step < 0) | (here + step == side), port] = NO_LINK
        return table

    def distance(self, source: Nodes, target: Nodes) -> NDArray[np.int64]:
        """The number of hops from one node to another, on the first network."""
        hops = np.zeros(np.broadcast(source, target).shape, np.int64)
        ends = zip(self.coordinates(source), self.coordinates(target), self.sides, strict=True)
        for start, end, side in ends:
            gap = (end - start) % side if self.one_way else np.abs(end - start)
            hops += np.minimum(gap, side - gap) if self.wraps and not self.one_way else gap
        return hops

    @cached_property
    def snake(self) -> NDArray[np.int64]:
        """All nodes, each a neighbour of the one before: every second row or plane is reversed."""
        path = np.zeros(1, np.int64)
        for side, stride in zip(self.sides, self.strides, strict=True):
            planes = np.tile(path, (side, 1))
            planes[1::2] = path[::-1]
            path = (planes + stride * np.arange(side)[:, None]).ravel()
        return path

    @cached_property
    def snake_neighbours(self) -> NDArray[np.int64]:
        """Two rows: the node after each on the snake, closed to a loop, and the node before it."""
        neighbours = np.empty((2, self.count), np.int64)
        neighbours[:, self.snake] = np.roll(self.snake, -1), np.roll(self.snake, 1)
        return neighbours


def parse_grid(text: str, one_way: bool, networks: int) -> Topology:
    """Read a description such as `torus:4x4`."""
    pattern = r"(grid|torus):(\d{1,18}(?:x\d{1,18})*)|(ring|hypercube):(\d{1,18})"
    match = re.fullmatch(pattern, text.strip().lower(), re.ASCII)
    if match is None:
        raise unknown("topology", text, FORMS)
    kind, numbers = match[1] or match[3], [int(n) for n in (match[2] or match[4]).split("x")]
    sides = numbers
    if kind == "hypercube":
        sides = [2] * min(numbers[0], MAX_NODES.bit_length()) or [1]
    if not 1 <= prod(sides) <= MAX_NODES:
        raise InputError(f"topology {text!r} must have from 1 to {MAX_NODES:,} nodes")
    name = f"{kind}:{'x'.join(map(str, numbers))}"
    wraps = kind in ("torus", "ring")
    if one_way and not wraps and max(sides) > 2:
        raise InputError(f"one-way links leave no way back on {name}; set link.directions=both")
    return Topology(name, tuple(sides), wraps, one_way, networks)
