"""Indices that involve registers, as in `x[2 * r0 + 1]` and `x[r0 : r0 + r1]`."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from .errors import InputError
from .operands import Register, Scalar, View


@dataclass(frozen=True)
class Position:
    """`sum(register * scale) + constant`. Terms keep their order, which the encoding shows."""

    terms: tuple[tuple[Register, int], ...]
    constant: int = 0

    @classmethod
    def of(cls, value: object) -> "Position":
        if isinstance(value, Position):
            return value
        if isinstance(value, Register):
            return cls(((value, 1),))
        if isinstance(value, int):
            return cls((), value)
        raise InputError("a position is a sum of integers and of multiples of registers")

    def __add__(self, other: "Position") -> "Position":
        return Position(self.terms + other.terms, self.constant + other.constant)

    def __sub__(self, other: "Position") -> "Position":
        return self + other * Position((), -1)

    def __mul__(self, other: "Position") -> "Position":
        if self.terms and other.terms:
            raise InputError("an index cannot multiply two registers; use the instruction mul")
        varying, factor = (self, other.constant) if self.terms else (other, self.constant)
        terms = tuple((register, scale * factor) for register, scale in varying.terms)
        return Position(terms, varying.constant * factor)


def moved(view: View, position: Position, stride: int = 1) -> View:
    """The view that starts `position` strides later."""
    distance = position * Position((), stride)
    indices = view.indices + distance.terms
    return replace(view, offset=view.offset + distance.constant, indices=indices)


def subscript(view: View, key: Any) -> View:
    """`view[key]`, where indices and the ends of slices may be positions."""
    items = list(key) if isinstance(key, tuple) else [key]
    indexed = sum(item is not None and item is not ... for item in items)
    if indexed > view.rank:
        raise InputError(f"too many indices for shape {view.shape}")
    if items.count(...) > 1:
        raise InputError("an index can hold only one ellipsis")
    axis = 0
    for number, item in enumerate(items):
        if item is ...:
            axis += view.rank - indexed
        elif item is not None:
            view, items[number] = _without_registers(view, axis, item)
            axis += 1
    return view[tuple(items)]


def _without_registers(view: View, axis: int, item: Any) -> tuple[View, int | slice]:
    """Apply what `View` cannot, and return the index that is left to apply."""
    if isinstance(item, int) or item == slice(None):
        return view, item
    extent, stride = view.shape[axis], view.strides[axis]
    if not isinstance(item, slice):
        # The index 0 that is left must be allowed even on an empty axis.
        return _resized(moved(view, Position.of(item), stride), axis, 1), 0
    if item.step == 0:
        raise InputError("a slice's step cannot be 0")
    if all(isinstance(part, int | None) for part in (extent, item.start, item.stop, item.step)):
        return view, item
    if item.step is not None:
        raise InputError("a step must be an integer, in a slice that involves no register")
    start = Position.of(0 if item.start is None else item.start)
    stop = Position.of(extent if item.stop is None else item.stop)
    return _resized(moved(view, start, stride), axis, _length(stop - start)), slice(None)


def _resized(view: View, axis: int, extent: Scalar) -> View:
    return replace(view, shape=(*view.shape[:axis], extent, *view.shape[axis + 1 :]))


def _length(difference: Position) -> Scalar:
    scales: Counter[Register] = Counter()
    for register, scale in difference.terms:
        scales[register] += scale
    match [(register, scale) for register, scale in scales.items() if scale]:
        case [] if difference.constant >= 0:
            return difference.constant
        case [(register, 1)] if difference.constant == 0:
            return register
    raise InputError("a slice's length must be a count or one register, as in x[r0 : r0 + r1]")
