"""The values that operators work on: views of tensors, which cost nothing until they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neuromachine.compiler.primitives import Copy, Map, Per, Tensor
from neuromachine.isa.image import Array

from .graph import Graph, ObstacleError, Part, Position, Read, Shape, loops, require_machine_type

# The model's types that the machine holds in a wider or a signed one.
HELD_AS = {"bool": "int8", "uint8": "int16", "uint16": "int32", "uint32": "int64"}


class Digit(NamedTuple):
    """One factor of a view's axis. It moves by `step` along the tensor's `axis`; 0 repeats."""

    extent: int
    axis: int = -1
    step: int = 0


Axis: TypeAlias = tuple[Digit, ...]


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor, rearranged, in one of the model's types. It behaves much like a NumPy array.

    A position along an axis is a number whose digits, the most significant first, each move
    through the tensor from `origin`. An axis of length 1 has no digit. With one digit, positions
    are affine and a primitive can read through the view; with more, the view is copied first.
    """

    graph: Graph
    tensor: Tensor
    dtype: str
    axes: tuple[Axis, ...]
    origin: tuple[int, ...]

    @classmethod
    def of(cls, graph: Graph, tensor: Tensor, dtype: str) -> "Value":
        """A whole tensor, as it is."""
        axes = (_axis(Digit(length, axis, 1)) for axis, length in enumerate(tensor.shape))
        return cls(graph, tensor, dtype, tuple(axes), (0,) * len(tensor.shape))

    @cached_property
    def shape(self) -> Shape:
        return tuple(prod(digit.extent for digit in axis) for axis in self.axes)

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.tensor.value is not None

    @property
    def is_whole(self) -> bool:
        """Whether this is its tensor, as it is."""
        own = [self.tensor_axis(axis) for axis in range(self.rank)]
        return own == list(range(len(self.tensor.shape)))

    @property
    def is_affine(self) -> bool:
        return all(len(axis) <= 1 for axis in self.axes)

    @property
    def array(self) -> Array:
        """The elements of a constant, in the model's type."""
        value = self.stored().tensor.value
        assert value is not None
        return value.astype(self.dtype) if self.dtype in HELD_AS else value

    @property
    def number(self) -> int | float:
        """The first element of a constant."""
        element = self.array.flat[0]
        return float(element) if element.dtype.kind == "f" else int(element)

    def tensor_axis(self, axis: int) -> int | None:
        """The tensor's axis that an axis is all of, so that outside one is outside the other."""
        own = self.axes[axis][0].axis if self.axes[axis] else axis
        lengths = self.tensor.shape
        is_all = 0 <= own < len(lengths) and self.axes[axis] == _axis(Digit(lengths[own], own, 1))
        return own if is_all else None

    def transpose(self, *order: int) -> "Value":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def reshape(self, *shape: int) -> "Value":
        if prod(shape) != self.size or min(shape, default=0) < 0:
            raise ObstacleError(f"shape {list(self.shape)} cannot become {list(shape)}")
        if self.size == 0:
            return full(self.graph, shape, 0, self.dtype)
        axes = _regrouped([digit for axis in self.axes for digit in axis], shape)
        if axes is None:
            return self.reshape(self.size).stored().reshape(*shape)
        return replace(self, axes=axes)

    def broadcast_to(self, shape: Sequence[int]) -> "Value":
        if broadcast_shape(self.shape, tuple(shape)) != tuple(shape):
            raise ObstacleError(f"shape {list(self.shape)} does not broadcast to {list(shape)}")
        if 0 in shape:
            return full(self.graph, shape, 0, self.dtype)
        axes = zip(((),) * (len(shape) - self.rank) + self.axes, shape, strict=True)
        return replace(self, axes=tuple(axis or _axis(Digit(length)) for axis, length in axes))

    def slice(self, axis: int, positions: range) -> "Value":
        """The elements at these positions along an axis, all of which must exist."""
        if positions == range(self.shape[axis]):
            return self
        axes, origin = list(self.axes), list(self.origin)
        if not positions or self.size == 0:
            shape = list(self.shape)
            shape[axis] = len(positions)
            return full(self.graph, shape, 0, self.dtype)
        if len(axes[axis]) > 1:
            return self.stored().slice(axis, positions)
        (digit,) = axes[axis]
        if digit.step:
            origin[digit.axis] += positions.start * digit.step
        axes[axis] = _axis(Digit(len(positions), digit.axis, digit.step * positions.step))
        return replace(self, axes=tuple(axes), origin=tuple(origin))

    def pick(self, axis: int, position: int) -> "Value":
        """The elements at one position along an axis, without that axis."""
        shape = list(self.shape)
        del shape[axis]
        return self.slice(axis, range(position, position + 1)).reshape(*shape)

    def at(self, *positions: Position, fill: int | float = 0) -> Read:
        """A primitive's read of this value. Positions outside it give `fill`."""
        pairs = enumerate(zip(positions, self.shape, strict=True))
        outside = [axis for axis, (at, length) in pairs if at.start < 0 or at.stop > length]
        direct = self.is_affine and None not in map(self.tensor_axis, outside)
        value = self if direct else self.stored()
        digits = [
            (axis[0] if axis else Digit(1, number, 1), position)
            for number, (axis, position) in enumerate(zip(value.axes, positions, strict=True))
            if axis or number in outside
        ]
        return value._read(digits)._replace(fill=fill if outside else 0)

    def over(self, positions: Sequence[Position]) -> Read:
        """A read that broadcasts, by NumPy's rules, over the positions of a result."""
        own = zip(positions[len(positions) - self.rank :], self.shape, strict=True)
        return self.at(*(position if length != 1 else Position() for position, length in own))

    def stored(self) -> "Value":
        """The same elements as a whole tensor. Equal views share one copy."""
        if self.is_whole:
            return self
        key = (self.tensor, self.axes, self.origin)
        if key not in self.graph.copies:
            copy = self.graph.produce(self.shape, self.tensor.dtype, [self.as_part()])
            self.graph.copies[key] = copy
        return Value.of(self.graph, self.graph.copies[key], self.dtype)

    def copied(self) -> "Value":
        """A copy that the machine makes, even of a constant."""
        tensor = self.graph.tensor(self.shape, self.tensor.dtype)
        self.graph.primitives.append(self.graph.primitive(tensor, self.as_part()))
        return Value.of(self.graph, tensor, self.dtype)

    def as_part(self, axis: int = 0, start: int = 0) -> Part:
        """The copy of this value into a result, from `start` along one of its axes."""
        positions, digits = [], []
        for number, own in enumerate(self.axes):
            position = Position()
            for digit, counter in zip(own, loops(*(each.extent for each in own)), strict=True):
                position = position * digit.extent + counter
                digits.append((digit, counter))
            positions.append(position + (start if number == axis else 0))
        return Part(Copy, positions, [self._read(digits)])

    def _read(self, digits: Sequence[tuple[Digit, Position]]) -> Read:
        positions = [Position((), start) for start in self.origin]
        for digit, counter in digits:
            if digit.step:
                positions[digit.axis] += counter * digit.step
        return Read(self.tensor, positions)

    def __add__(self, other: "Operand") -> "Value":
        return lanes("lane.add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return lanes("lane.sub", self, other)

    def __mul__(self, other: "Operand") -> "Value":
        return lanes("lane.mul", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return lanes("lane.div", self, other)


Operand: TypeAlias = Value | int | float


def constant(graph: Graph, values: ArrayLike, name: str = "") -> Value:
    array = np.asarray(values)
    held = array.astype(HELD_AS.get(array.dtype.name, array.dtype), copy=False)
    return Value.of(graph, graph.tensor(held.shape, held.dtype.name, held, name), array.dtype.name)


def full(graph: Graph, shape: Sequence[int], number: Any, dtype: str) -> Value:
    """A constant whose elements are all the same. Only the simulated machine stores them all."""
    tensor_type = HELD_AS.get(dtype, dtype)
    value = np.broadcast_to(np.array(number, tensor_type), shape)
    return Value.of(graph, graph.tensor(value.shape, tensor_type, value), dtype)


def produce(graph: Graph, dtype: str, part: Part, per: Per | None = None) -> Value:
    """The result of one primitive, as large as its positions reach."""
    shape = tuple(position.stop for position in part.positions)
    return Value.of(graph, graph.produce(shape, HELD_AS.get(dtype, dtype), [part], per), dtype)


def lanes(mnemonic: str, *operands: Operand, dtype: str | None = None) -> Value:
    """An elementwise instruction, with broadcasting. The type defaults to the first value's."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    positions = loops(*broadcast_shape(*(value.shape for value in values)))
    arguments = [_argument(operand, positions) for operand in operands]
    part = Part(partial(Map, mnemonic=mnemonic), positions, arguments)
    return produce(values[0].graph, dtype or values[0].dtype, part)


def _argument(operand: Operand, positions: Sequence[Position]) -> Read | int | float:
    """A single constant goes in the instruction, unless it is a weight that training may change."""
    if not isinstance(operand, Value):
        return operand
    if operand.size > 1 or not operand.is_constant or operand.tensor in operand.graph.initializers:
        return operand.over(positions)
    require_machine_type(operand.tensor.dtype)
    return operand.number if operand.size else 0


def broadcast_shape(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise ObstacleError(f"shapes {listed} do not broadcast") from None


def _axis(digit: Digit) -> Axis:
    return (digit,) if digit.extent != 1 else ()


def _regrouped(digits: Sequence[Digit], shape: Sequence[int]) -> tuple[Axis, ...] | None:
    """Share digits among the axes of a shape, or give None if the two have no common factors."""
    left: list[Digit] = []  # Merged where they run on, the most significant last.
    for digit in reversed(digits):
        if left and (digit.axis, digit.step) == (left[-1].axis, left[-1].step * left[-1].extent):
            left[-1] = left[-1]._replace(extent=left[-1].extent * digit.extent)
        else:
            left.append(digit)
    axes = []
    for length in shape:
        axis = []
        while length > 1:
            digit = left.pop()
            taken = min(length, digit.extent)
            if length % taken or digit.extent % taken:
                return None
            rest = digit.extent // taken
            axis.append(Digit(taken, digit.axis, digit.step * rest))
            left += _axis(digit._replace(extent=rest))
            length //= taken
        axes.append(tuple(axis))
    return tuple(axes)
