"""Dividing a field among the nodes in rectangles, so that neighbouring tiles are one hop apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np

from neuromachine.errors import InputError
from neuromachine.isa.image import Array
from neuromachine.isa.operands import View
from neuromachine.isa.table import HOST
from neuromachine.machine import Topology

from .code import Code
from .collectives.host import host_of
from .collectives.lines import post, receive
from .processor import Variable
from .shares import Split

NO_NODE = -1


class Tiles:
    """This node's tile of a field of `rows` by `columns`. It may be empty."""

    def __init__(self, code: Code, rows: int, columns: int) -> None:
        self.code, self.field = code, (rows, columns)
        layout = _layout(code.topology, rows, columns)
        self._splits = Split(rows, layout.shape[0]), Split(columns, layout.shape[1])
        self._owners = layout[:rows, :columns]
        table = code.shares(list(_table(self._owners, self._splits, layout.size)), "tile")
        self._height, self._width, *self._neighbours = (code.load(table[k]) for k in range(6))

    def tensor(self, name: str = "") -> View:
        """A new tensor for this node's tile. Round it lies a halo, one element wide."""
        shape = [split.longest + 2 for split in self._splits]
        padded = self.code.tensor(shape, name=name)
        return padded.window(1, self._height).window(1, self._width, axis=1)

    def shifted(self, x: View, down: int, right: int) -> View:
        """Each element's neighbour, at most one step away. Beyond the field's edge it is zero."""
        return x.strided(x.shape, x.strides, down * x.strides[0] + right * x.strides[1])

    def exchange(self, x: View) -> None:
        """Fill the four sides of the halo from the neighbouring tiles."""
        code, before = self.code, (self.shifted(x, -1, 0), self.shifted(x, 0, -1))
        edges = x[0], x[:, 0], before[0][self._height], before[1][:, self._width]
        halos = before[0][0], before[1][:, 0], x[self._height], x[:, self._width]
        for transfer, views in ((post, edges), (receive, halos)):
            for view, node in zip(views, self._neighbours, strict=True):
                with code.when(node, "!=", NO_NODE):
                    transfer(code, view, node)

    def feed(self, field: View) -> View:
        """A new tensor that holds each node's tile of the host's `field`."""
        x = self.tensor(host_of(self.code).writer.segments[field.segment].name)
        with self._each_owner(field) as (node, tile):
            post(host_of(self.code), tile, node)
            receive(self.code, x, HOST)
        return x

    def collect(self, field: View, x: View) -> None:
        """Put each node's tile `x` in the host's `field`."""
        with self._each_owner(field) as (node, tile):
            post(self.code, x, HOST)
            receive(host_of(self.code), tile, node)

    @contextmanager
    def _each_owner(self, field: View) -> Iterator[tuple[Variable, View]]:
        """Run a block on the nodes that have a tile, and on the host once for each of them."""
        if field.shape != self.field:
            raise InputError(f"these are tiles of a field of shape {self.field}, not {field.shape}")
        host, (rows, columns) = host_of(self.code), self._splits
        owners = host.constant(self._owners)
        with (
            self.code.when(self._height, ">", 0),
            host.repeat(rows.owners) as i,
            host.repeat(columns.owners) as j,
        ):
            yield host.load(owners[i, j]), columns.part(rows.part(field, i), j, axis=1)


def _layout(topology: Topology, rows: int, columns: int) -> Array:
    """The nodes as a matrix: a snake through some dimensions by a snake through the others.

    Of all such matrices, it gives the smallest tiles, and then the shortest edges.
    """
    sides = topology.sides

    def tile(cut: int) -> tuple[int, int]:
        height = Split(rows, prod(sides[cut:])).longest
        width = Split(columns, prod(sides[:cut])).longest
        return (height + 2) * (width + 2), height + width

    cut = min(range(len(sides) + 1), key=tile)
    across, down = (Topology("", part, wraps=False).snake for part in (sides[:cut], sides[cut:]))
    return down[:, None] * len(across) + across


def _table(owners: Array, splits: tuple[Split, Split], nodes: int) -> Array:
    """For each node: its height and width, and the nodes above, left, below and right."""
    heights, widths = (np.array([s.span(k)[1] for k in range(s.owners)]) for s in splits)
    around = np.pad(owners, 1, constant_values=NO_NODE)
    neighbours = around[:-2, 1:-1], around[1:-1, :-2], around[2:, 1:-1], around[1:-1, 2:]
    table = np.tile(np.array([0, 0, *[NO_NODE] * 4], np.int32), (nodes, 1))
    table[owners] = np.dstack([*np.meshgrid(heights, widths, indexing="ij"), *neighbours])
    return table
