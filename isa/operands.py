"""Operands: registers, labels, and views of node memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from string import ascii_letters
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .errors import InputError, unknown
from .table import ELEMENT_TYPES, GENERAL_REGISTERS, SPECIAL_REGISTERS

REGISTER_NAMES = (*SPECIAL_REGISTERS, *(f"r{number}" for number in range(GENERAL_REGISTERS)))
ELEMENT_BYTES = {name: np.dtype(name).itemsize for name in ELEMENT_TYPES}


class Register:
    """A 64-bit integer register, by its position in `REGISTER_NAMES`."""

    __slots__ = ("number",)

    def __init__(self, number: int) -> None:
        self.number = number

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Register) and self.number == other.number

    def __hash__(self) -> int:
        return self.number

    def __repr__(self) -> str:
        return REGISTER_NAMES[self.number]


@dataclass(eq=False)
class Label:
    """A place in the code. `position` counts instructions, and is set when the label is placed."""

    name: str = ""
    position: int | None = None


Scalar: TypeAlias = int | Register


@dataclass(slots=True)
class View:
    """Elements of one segment of node memory. Views are values: none is changed once made.

    The element at position `i` lies at `offset + sum(register * scale) + sum(i * strides)`,
    counted in elements from the segment's start. An extent may be a register.
    """

    segment: int
    dtype: str
    shape: tuple[Scalar, ...]
    strides: tuple[int, ...]
    offset: int = 0
    indices: tuple[tuple[Register, int], ...] = ()

    @classmethod
    def dense(cls, segment: int, dtype: str, shape: Sequence[int], offset: int = 0) -> "View":
        """A view whose elements follow each other, last axis first."""
        return cls(segment, dtype, tuple(shape), dense_strides(shape), offset)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """The shape, which must not depend on a register."""
        extents = tuple(extent for extent in self.shape if not isinstance(extent, Register))
        if len(extents) != self.rank:
            raise InputError(f"the shape {self.shape} is not known until the program runs")
        return extents

    @property
    def size(self) -> int:
        return prod(self.fixed_shape)

    @property
    def size_bytes(self) -> int:
        return self.size * ELEMENT_BYTES[self.dtype]

    @property
    def is_dense(self) -> bool:
        steps = zip(self.fixed_shape, self.strides, dense_strides(self.fixed_shape), strict=True)
        return all(extent <= 1 or stride == dense for extent, stride, dense in steps)

    @property
    def T(self) -> "View":  # noqa: N802 (NumPy's name)
        return self.transpose(*reversed(range(self.rank)))

    def strided(self, shape: Sequence[Scalar], strides: Sequence[int], offset: int = 0) -> "View":
        """Any view that starts `offset` elements after this one's first."""
        start = self.offset + offset
        return View(self.segment, self.dtype, tuple(shape), tuple(strides), start, self.indices)

    def transpose(self, *axes: int) -> "View":
        if sorted(axes) != list(range(self.rank)):
            raise InputError(f"{axes} is not an order of {self.rank} axes")
        return self.strided([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def reshape(self, *shape: int) -> "View":
        """The same elements in another shape, of which one extent may be -1. Needs a dense view."""
        if not self.is_dense:
            raise InputError("only a view without gaps can be reshaped; copy it first")
        rest = prod(extent for extent in shape if extent != -1)
        new = [self.size // max(rest, 1) if extent == -1 else extent for extent in shape]
        if prod(new) != self.size or min(new, default=0) < 0:
            raise InputError(f"cannot reshape {self.shape} to {shape}")
        return self.strided(new, dense_strides(new))

    def broadcast_to(self, shape: Sequence[Scalar]) -> "View":
        """Repeat elements by NumPy's rules, with strides of 0."""
        shape = tuple(shape)
        if shape == self.shape:
            return self
        added = len(shape) - self.rank
        pairs = list(zip(self.shape, shape[added:], self.strides, strict=False))
        if added < 0 or any(have not in (1, want) for have, want, _ in pairs):
            raise InputError(f"cannot broadcast shape {self.shape} to {shape}")
        kept = [stride if have == want else 0 for have, want, stride in pairs]
        return self.strided(shape, [0] * added + kept)

    def window(self, start: Scalar, length: Scalar, axis: int = 0) -> "View":
        """`length` positions along an axis from `start`. Either may be a register."""
        shape = list(self.shape)
        extent, shape[axis] = shape[axis], length
        fixed = not any(isinstance(each, Register) for each in (start, length, extent))
        if fixed and not 0 <= start <= start + length <= extent:  # type: ignore[operator]
            raise InputError(f"{length} positions from {start} exceed an axis of {extent}")
        return self._moved(start, self.strides[axis]).strided(shape, self.strides)

    def __getitem__(self, key: Any) -> "View":
        """Index as in NumPy, with integers, slices, `None` and `...`, and also with registers."""
        items = list(key) if isinstance(key, tuple) else [key]
        spare = self.rank - sum(item is not None and item is not ... for item in items)
        if spare < 0:
            raise InputError(f"too many indices for shape {self.shape}")
        gap = items.index(...) if ... in items else len(items)
        items[gap : gap + 1] = [slice(None)] * spare

        start, axes = self, zip(self.shape, self.strides, strict=True)
        kept: list[tuple[Scalar, int]] = []
        for item in items:
            extent, stride = (1, 0) if item is None else next(axes)
            if item is None or item == slice(None):
                kept.append((extent, stride))
            elif isinstance(item, slice):
                positions = _positions(extent, item)
                start = start._moved(positions.start if positions else 0, stride)
                kept.append((len(positions), stride * positions.step))
            else:
                start = start._moved(_position(extent, item), stride)
        return start.strided([extent for extent, _ in kept], [stride for _, stride in kept])

    def _moved(self, steps: Scalar, stride: int) -> "View":
        if not isinstance(steps, Register):
            return self.strided(self.shape, self.strides, int(steps) * stride)
        indices = (*self.indices, (steps, stride))
        return View(self.segment, self.dtype, self.shape, self.strides, self.offset, indices)


class EncodedView(list[int]):
    """The words of a view, from `encode_views`."""

    __slots__ = ()


Source: TypeAlias = View | Register | int | float
Operand: TypeAlias = Source | Label


def _positions(extent: Scalar, item: slice) -> range:
    if any(isinstance(each, Register) for each in (extent, item.start, item.stop, item.step)):
        raise InputError("a slice cannot involve a register; use window(start, length)")
    assert not isinstance(extent, Register)
    return range(extent)[item]


def _position(extent: Scalar, item: Scalar) -> Scalar:
    if isinstance(item, Register):
        return item
    if isinstance(extent, Register):
        return int(item)
    if not -extent <= item < extent:
        raise InputError(f"index {item} is outside an axis of {extent}")
    return int(item) % extent


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent or 1  # A stride of 0 would mean repetition.
    return tuple(reversed(strides))


def element_type(dtype: DTypeLike) -> str:
    """The machine's name for a NumPy type."""
    name = dtype if isinstance(dtype, str) else _type_name(np.dtype(dtype))
    if name not in ELEMENT_BYTES:
        raise unknown("element type", name, ELEMENT_TYPES)
    return name


@cache
def _type_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy works it out anew each time.


def streamed_view(sample: View) -> View:
    """All of a streamed port, from the view of one sample: a new first axis counts samples."""
    samples = Register(REGISTER_NAMES.index("samples"))
    return sample.strided((samples, *sample.shape), (sample.size, *sample.strides))


def align(formula: str, result: View, *sources: View) -> list[View]:
    """Give views the same axes, as `contract` and `reduce` need, from a formula like `bk,kn->bn`.

    Returns the result's view, then the sources'. Each has stride 0 along the letters it lacks.
    """
    given, arrow, produced = formula.replace(" ", "").partition("->")
    terms, views = [produced, *given.split(",")], [result, *sources]
    if not arrow or len(terms) != len(views):
        raise InputError(f"{formula!r} is not a formula for {len(sources)} sources and a result")
    extents: dict[str, Scalar] = {}
    for term, view in zip(terms, views, strict=True):
        if len(term) != view.rank:
            raise InputError(f"{term!r} in {formula!r} does not fit shape {view.shape}")
        for letter, extent in zip(term, view.shape, strict=True):
            if extents.setdefault(letter, extent) != extent:
                raise InputError(f"axis {letter!r} is both {extents[letter]} and {extent} long")

    def spread(term: str, view: View) -> View:
        strides = dict.fromkeys(extents, 0)
        for letter, stride in zip(term, view.strides, strict=True):
            strides[letter] += stride
        return view.strided(list(extents.values()), list(strides.values()))

    return [spread(term, view) for term, view in zip(terms, views, strict=True)]


def align_product(y: View, x: View, w: View) -> list[View]:
    """The operands of `contract` for `y = x @ w`, where `x` and `w` are vectors or matrices."""
    if not (1 <= x.rank <= 2 and 1 <= w.rank <= 2):
        raise InputError(f"matmul takes vectors and matrices, not shapes {x.shape} and {w.shape}")
    return align(product_formula(x.rank, w.rank), y, x, w)


def product_formula(x_rank: int, w_rank: int) -> str:
    rows, columns = "b" * (x_rank > 1), "n" * (w_rank > 1)
    return f"{rows}k,k{columns}->{rows}{columns}"


def align_reduction(y: View, x: View, axes: Sequence[int]) -> list[View]:
    """The operands of `reduce` along some axes of `x`. `y` has the shape of those that remain."""
    if not all(-x.rank <= axis < x.rank for axis in axes):
        raise InputError(f"shape {x.shape} does not have the axes {tuple(axes)}")
    letters = ascii_letters[: x.rank]
    reduced = {letters[axis] for axis in axes}
    kept = "".join(letter for letter in letters if letter not in reduced)
    return align(f"{letters}->{kept}", y if kept else y.reshape(), x)


def align_lookup(table: View, index: View) -> list[View]:
    """The operands of `gather` and `scatter` for `table[index]`, which picks whole rows."""
    if not table.rank:
        raise InputError("a table needs at least one axis")
    shape = index.shape + table.shape[1:]
    rows = table[(slice(None), *[None] * index.rank)].broadcast_to((table.shape[0], *shape))
    return [rows, index[(..., *[None] * (table.rank - 1))].broadcast_to(shape)]


def align_scatter(table: View, index: View, x: Source) -> list[Source]:
    """The operands of `scatter` for `table[index] = x`."""
    rows, index = align_lookup(table, index)
    return [rows, index, x.broadcast_to(index.shape) if isinstance(x, View) else x]
