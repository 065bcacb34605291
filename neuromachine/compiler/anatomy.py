"""What a compiled image remembers of its network, by which faults find their instructions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from neuromachine.isa.image import Array, Image

from .layout import Ints
from .operations import Operation
from .primitives import Holdings, Network, Primitive


class Site(NamedTuple):
    """One instruction of some nodes, which runs a primitive's loops from `low` on.

    Its axes, after any of samples, have this `shape` and run through these `loops`.
    """

    nodes: tuple[int, ...]
    number: int
    primitive: Primitive
    low: list[int]
    loops: list[int]
    shape: list[int]

    @property
    def result_size(self) -> int:
        reduced = self.primitive.reduced
        return prod(
            n for loop, n in zip(self.loops, self.shape, strict=True) if loop not in reduced
        )

    def part_of(self, values: Array) -> Array:
        """Of values with an axis for each loop, those that broadcast over the instruction."""
        extents = dict(zip(self.loops, self.shape, strict=True))
        corner = (low * (length > 1) for low, length in zip(self.low, values.shape, strict=False))
        box = (slice(at, at + extents[n]) if n in extents else at for n, at in enumerate(corner))
        return values[(*box, ...)]


@dataclass(frozen=True, eq=False)
class Anatomy:
    """`network` is in reals, and `held` has the integers behind them in fixed point.

    `written` has each operation with the number of each row's instruction, and `nodes` a row of ids
    for each replica. `step_registers` names the register in which each node counts its steps.
    """

    network: Network
    nodes: Ints
    written: Sequence[tuple[Operation, list[int]]]
    step_registers: Mapping[int, str]
    held: Holdings = field(default_factory=dict)

    def sites(self) -> Iterator[Site]:
        nodes = list(map(tuple, self.nodes.T.tolist()))
        for operation, numbers in self.written:
            assert operation.origin is not None
            primitive, lows, loops = operation.origin
            columns = operation.slots.tolist(), numbers, lows.tolist(), operation.shapes.tolist()
            for slot, number, low, shape in zip(*columns, strict=True):
                yield Site(nodes[slot], number, primitive, low, loops.tolist(), shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class MappedImage(Image):
    anatomy: Anatomy
