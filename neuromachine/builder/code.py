"""The code of a set of nodes: tensors in their memory, and the coprocessor's work on them."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neuromachine.errors import InputError
from neuromachine.isa.image import Array
from neuromachine.isa.operands import (
    Scalar,
    Source,
    View,
    align,
    align_lookup,
    align_product,
    align_reduction,
    align_scatter,
    element_type,
)
from neuromachine.machine import Settings

from .processor import ProcessorCode, Variable, condition


class Code(ProcessorCode):
    """Emits the instructions that a set of nodes share. An operation's result comes first."""

    def __init__(
        self, settings: Settings, nodes: Sequence[int] | None, host: "Code | None" = None
    ) -> None:
        super().__init__(nodes)
        self.host = host
        self.settings = settings
        self.topology = settings.fabric
        self._scratches: dict[tuple[int, str], View] = {}

    def tensor(
        self, shape: int | Sequence[int], dtype: DTypeLike = "float32", name: str = ""
    ) -> View:
        """A tensor that starts as zeros. It takes memory from its first use."""
        extents = shape if isinstance(shape, Sequence) else [shape]
        return self.writer.declare(self._named(name), element_type(dtype), extents)

    def scratch(self, shape: Sequence[int], dtype: str) -> View:
        """Memory for a moment's use: all requests of one size and type get the same."""
        key = (prod(shape), dtype)
        if key not in self._scratches:
            self._scratches[key] = self.tensor(prod(shape), dtype, "scratch")
        return self._scratches[key].reshape(*shape)

    def constant(self, values: ArrayLike, name: str = "", *, writable: bool = False) -> View:
        """A tensor that the host loads, the same on all these nodes."""
        return self.shares([values], name, writable=writable)

    def shares(
        self, values: Sequence[ArrayLike], name: str = "", *, writable: bool = False
    ) -> View:
        """A tensor that the host loads, with one array for each node. First axes may differ."""
        arrays = [machine_array(each) for each in values]
        if len({(array.dtype, array.shape[1:], array.ndim) for array in arrays}) != 1:
            raise InputError("shares must agree in type, and in all extents but the first")
        if len(arrays) > 1 and self.writer.nodes is None:
            self.writer.nodes = tuple(range(self.topology.count))
        shape = max(array.shape for array in arrays)
        return self.writer.declare(self._named(name), arrays[0].dtype, shape, arrays, writable)

    def fail(self, reason: str) -> None:
        """End the run with this message and no outputs, as a solver must that finds no answer."""
        self.emit("fail", self.constant(np.frombuffer(reason.encode(), np.int8)))

    def holds(self, a: View, sign: str, b: Source) -> Variable:
        """A variable that is 1 if the comparison holds for all of `a`, and else 0, as for NaN."""
        mask = self.scratch(a.fixed_shape, "int8")
        self.compare(mask, a, sign, b)
        if not mask.rank:
            return self.load(mask)
        self.reduce("min", everywhere := self.scratch((), "int8"), mask)
        return self.load(everywhere)

    def winner(self, function: str, x: View) -> Variable:
        """A new variable: the `argmax` or `argmin` of a vector."""
        self.reduce(function, position := self.scratch((), "int32"), x)
        return self.load(position)

    def require(self, a: View, sign: str, b: Source, reason: str) -> None:
        """Fail unless the comparison holds for all of `a`."""
        with self.when(self.holds(a, sign, b), "==", 0):
            self.fail(reason)

    def contract(self, formula: str, y: View, x: View, w: View, *, add: bool = False) -> None:
        """A weighted sum written as for `einsum`, such as `bk,kn->bn`. Lanes span `w`'s neurons."""
        self.emit(_update("contract", add), *align(formula, y, x, w))

    def matmul(self, y: View, x: View, w: View, *, add: bool = False) -> None:
        """`y = x @ w`, for vectors and matrices."""
        self.emit(_update("contract", add), *align_product(y, x, w))

    def activate(self, function: str, y: View, x: Source) -> None:
        self.emit(f"activate.{function}", y, x)

    def lane(self, function: str, y: View, a: Source, b: Source) -> None:
        """Arithmetic on each element: `add`, `sub`, `mul`, `div`, `mod`, `min`, `max` or `pow`."""
        self.emit(f"lane.{function}", y, a, b)

    def muladd(self, y: View, a: Source, b: Source, c: Source) -> None:
        self.emit("muladd", y, a, b, c)

    def clamp(self, y: View, x: Source, low: Source, high: Source) -> None:
        self.emit("clamp", y, x, low, high)

    def compare(self, y: View, a: Source, sign: str, b: Source) -> None:
        self.emit(f"compare.{condition(sign)}", y, a, b)

    def select(self, y: View, mask: Source, a: Source, b: Source) -> None:
        self.emit("select", y, mask, a, b)

    def copy(self, y: View, x: Source) -> None:
        self.emit("copy", y, x)

    def reduce(
        self, function: str, y: View, x: View, axis: int | Sequence[int] | None = None
    ) -> None:
        """Reduce `x` along some axes, or along all. `y` has the shape of those that remain."""
        axes = range(x.rank) if axis is None else [axis] if isinstance(axis, int) else axis
        self.emit(f"reduce.{function}", *align_reduction(y, x, axes))

    def gather(self, y: View, table: View, index: View) -> None:
        """`y = table[index]`."""
        self.emit("gather", y, *align_lookup(table, index))

    def scatter(self, table: View, index: View, x: Source, *, add: bool = False) -> None:
        """`table[index] = x`, or `+=`."""
        self.emit(_update("scatter", add), *align_scatter(table, index, x))

    def enumerate(self, y: View, first: Scalar = 0) -> None:
        self.emit("enumerate", y, first)

    def random(self, y: View, distribution: str = "uniform") -> None:
        self.emit(f"random.{distribution}", y)

    def _named(self, name: str) -> str:
        return name or f"t{len(self.writer.segments)}"


def _update(name: str, add: bool) -> str:
    return f"{name}.add" if add else f"{name}.set"


def machine_array(values: ArrayLike) -> Array:
    """Values in a type that the machine has: reals become float32, and booleans int8."""
    array = np.asarray(values)
    if array.dtype.kind in "fb":
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int8, copy=False)
    element_type(array.dtype)
    return array
