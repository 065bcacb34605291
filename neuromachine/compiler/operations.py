"""A schedule: the instructions of one step, for all slots at once, on buffers not yet placed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from neuromachine.isa.image import Array

from .layout import Ints, Rows
from .primitives import Primitive


class Table(NamedTuple):
    """The axis that a lookup's table has in front of the others."""

    extent: int
    strides: Ints


@dataclass(frozen=True, eq=False)
class Views:
    """A view of some buffer in each row, counted in elements.

    `sample_strides` lead from one sample of a step to the next, and are 0 for constants.
    """

    dtype: str
    buffers: Ints
    offsets: Ints
    sample_strides: Ints
    strides: Ints
    table: Table | None = None

    def __getitem__(self, rows: Rows) -> "Views":
        buffers, offsets, sample_strides, strides = [each[rows] for each in self._columns]
        table = self.table and Table(self.table.extent, self.table.strides[rows])
        return Views(self.dtype, buffers, offsets, sample_strides, strides, table)

    def __add__(self, other: "Views") -> "Views":
        pairs = zip(self._columns, other._columns, strict=True)
        buffers, offsets, sample_strides, strides = map(np.concatenate, pairs)
        return Views(self.dtype, buffers, offsets, sample_strides, strides)

    def shifted(self, positions: Ints) -> "Views":
        """Views that start at these positions."""
        offsets = self.offsets + np.vecdot(positions, self.strides)
        return Views(
            self.dtype, self.buffers, offsets, self.sample_strides, self.strides, self.table
        )

    @property
    def _columns(self) -> tuple[Ints, ...]:
        return self.buffers, self.offsets, self.sample_strides, self.strides


Operands: TypeAlias = tuple[Views | int | float, ...]


class Origin(NamedTuple):
    """The primitive that an operation computes, each row's first turns, and each axis's loop."""

    primitive: Primitive
    low: Ints
    loops: Ints


@dataclass(frozen=True, eq=False)
class Operation:
    """An instruction in each row, for that row's slot. A message has its other end in `peers`."""

    layer: str
    mnemonic: str
    slots: Ints
    shapes: Ints
    operands: Operands
    peers: Ints | None = None
    origin: Origin | None = None

    @property
    def views(self) -> list[Views]:
        return [operand for operand in self.operands if isinstance(operand, Views)]

    def __getitem__(self, rows: Rows) -> "Operation":
        operands = tuple(x[rows] if isinstance(x, Views) else x for x in self.operands)
        peers = None if self.peers is None else self.peers[rows]
        slots, shapes = self.slots[rows], self.shapes[rows]
        origin = self.origin and self.origin._replace(low=self.origin.low[rows])
        return Operation(self.layer, self.mnemonic, slots, shapes, operands, peers, origin)

    def within_rank(self, limit: int) -> Iterator["Operation"]:
        """The same work without axes of 1, and a turn at a time along any that exceed the limit.

        Only axes along which turns are independent are unrolled, so no sum changes its order.
        """
        kept = (self.shapes != 1).any(axis=0)
        free = kept & (self.peers is not None or self.views[0].strides.any(axis=0))
        rank = np.count_nonzero(kept) + any(views.table for views in self.views)
        if rank <= limit or not free.any():
            yield self if kept.all() else self._with_axes(kept)
            return
        longest = self.shapes.max(axis=0)
        axis = min(np.flatnonzero(free), key=longest.__getitem__)
        for turn in range(longest[axis]):
            part = self[self.shapes[:, axis] > turn]
            positions = np.eye(len(longest), dtype=np.int64)[axis] * turn
            moved = (x.shifted(positions) if isinstance(x, Views) else x for x in part.operands)
            part = replace(part, operands=tuple(moved))
            if part.origin:  # Its rows are its own, having been picked by a mask.
                part.origin.low[:, part.origin.loops[axis]] += turn
            part = part._with_axes(np.arange(len(longest)) != axis)
            yield from part.within_rank(limit)

    def _with_axes(self, kept: Rows) -> "Operation":
        operands = tuple(
            replace(x, strides=x.strides[:, kept]) if isinstance(x, Views) else x
            for x in self.operands
        )
        origin = self.origin and self.origin._replace(loops=self.origin.loops[kept])
        return replace(self, shapes=self.shapes[:, kept], operands=operands, origin=origin)


class Exchange(NamedTuple):
    """Messages that are all posted before any of them is received, with their bytes a sample."""

    senders: Ints
    receivers: Ints
    sizes: Ints


class Constant(NamedTuple):
    name: str
    values: Array


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each slot runs its rows of the operations in order, so messages need no tags.

    Buffers are numbered. Each has a slot and a size for one sample, and is either a constant, a
    port of the host, or working memory. Its life is a `Per`.
    """

    slot_count: int
    operations: tuple[Operation, ...]
    exchanges: tuple[Exchange, ...]
    buffer_slots: Ints
    buffer_bytes: Ints
    buffer_lives: Ints
    constants: dict[int, Constant]
    ports: dict[int, str]
