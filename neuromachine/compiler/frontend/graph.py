"""Collects primitives, from loops and positions that are written as in a formula."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from neuromachine.compiler.evaluate import execute
from neuromachine.compiler.primitives import MAX_LOOPS, Access, Index, Per, Primitive, Tensor
from neuromachine.errors import InputError
from neuromachine.isa.image import Array
from neuromachine.isa.table import ELEMENT_TYPES

Shape: TypeAlias = tuple[int, ...]


class ObstacleError(InputError):
    """Why one node cannot run. The message leaves out the node's name."""


@dataclass(frozen=True, eq=False)
class Loop:
    extent: int


@dataclass(frozen=True)
class Position:
    """A sum of loop counters, each times its step, and an offset."""

    terms: tuple[tuple[Loop, int], ...] = ()
    offset: int = 0

    def __add__(self, other: "Position | int") -> "Position":
        if isinstance(other, int):
            return Position(self.terms, self.offset + other)
        return Position(self.terms + other.terms, self.offset + other.offset)

    def __sub__(self, other: "Position | int") -> "Position":
        return self + other * -1

    def __mul__(self, factor: int) -> "Position":
        terms = tuple((loop, step * factor) for loop, step in self.terms if factor)
        return Position(terms, self.offset * factor)

    @property
    def start(self) -> int:
        return self.offset + sum(step * (loop.extent - 1) for loop, step in self.terms if step < 0)

    @property
    def stop(self) -> int:
        """One more than the highest position."""
        if any(loop.extent == 0 for loop, _ in self.terms):
            return 0
        moves = (step * (loop.extent - 1) for loop, step in self.terms if step > 0)
        return self.offset + sum(moves) + 1


def loops(*extents: int) -> list[Position]:
    """The counter of a new loop for each extent. A single turn needs no loop."""
    return [Position(((Loop(extent), 1),) if extent != 1 else ()) for extent in extents]


def loops_of(positions: Iterable[Position]) -> list[Loop]:
    return [loop for position in positions for loop, _ in position.terms]


class Read(NamedTuple):
    """An `Access` whose loops have no numbers yet."""

    tensor: Tensor
    positions: Sequence[Position]
    fill: int | float = 0


class Part(NamedTuple):
    """A primitive that fills the `positions` of a result. `kind` is its class, with any extras."""

    kind: Callable[..., Primitive]
    positions: Sequence[Position]
    arguments: Sequence[Read | int | float]
    reduced: Sequence[Position] = ()


class Graph:
    """The primitives so far. New ones count towards `layer`, and new tensors take its name."""

    def __init__(self) -> None:
        self.primitives: list[Primitive] = []
        self.layer = ""
        self.initializers: set[Tensor] = set()
        self.copies: dict[object, Tensor] = {}  # By the view that each holds.
        self.quantised: dict[Tensor, tuple[Tensor, Tensor]] = {}  # Weights as integers and scales.
        self._names: Counter[str] = Counter()

    def tensor(
        self, shape: Shape, dtype: str, value: Array | None = None, name: str = ""
    ) -> Tensor:
        """A tensor with a name of its own."""
        unique = stem = name or self.layer
        while unique in self._names:
            self._names[stem] += 1
            unique = f"{stem}#{self._names[stem]}"
        self._names[unique] = 0
        return Tensor(unique, shape, dtype, value)

    def produce(
        self, shape: Shape, dtype: str, parts: Iterable[Part], per: Per | None = None
    ) -> Tensor:
        """The tensor that these parts fill. It is a constant if all that they read is.

        Without `per`, it changes whenever one of their arguments does.
        """
        if 0 in shape:
            return self.tensor(shape, dtype, np.zeros(shape, dtype))
        parts = list(parts)
        reads = (each for part in parts for each in part.arguments if isinstance(each, Read))
        changes = [read.tensor.per for read in reads if read.tensor.value is None]
        result = self.tensor(shape, dtype)
        if changes:
            result = replace(result, per=min(changes) if per is None else per)
        primitives = [self.primitive(result, part) for part in parts]
        if changes:
            self.primitives += primitives
            return result
        values: dict[Tensor, Array] = {}
        for primitive in primitives:
            execute(primitive, values)
        return replace(result, value=values[result])

    def primitive(self, result: Tensor, part: Part) -> Primitive:
        """Number a part's loops: those of the result first, then the reduced ones."""
        if len(loops_of(part.reduced)) > MAX_LOOPS:
            raise ObstacleError(f"it sums or compares along more than {MAX_LOOPS} axes at once")
        nest = loops_of([*part.positions, *part.reduced])
        numbers = {loop: number for number, loop in enumerate(nest)}

        def access(read: Read) -> Access:
            require_machine_type(read.tensor.dtype)
            indices = (
                Index(tuple((numbers[loop], step) for loop, step in each.terms), each.offset)
                for each in read.positions
            )
            return Access(read.tensor, tuple(indices), read.fill)

        arguments = (access(each) if isinstance(each, Read) else each for each in part.arguments)
        extents = tuple(loop.extent for loop in nest)
        return part.kind(self.layer, extents, access(Read(result, part.positions)), (*arguments,))


def require_machine_type(dtype: str) -> None:
    if dtype not in ELEMENT_TYPES:
        raise ObstacleError(f"the machine has no type for {dtype}")
