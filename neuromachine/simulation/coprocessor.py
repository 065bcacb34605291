"""The coprocessor of a Python node: the machine's instructions, on NumPy arrays."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from string import ascii_lowercase
from typing import Any, TypeAlias

import numpy as np
import simpy
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from neuromachine.builder.code import machine_array
from neuromachine.builder.processor import condition
from neuromachine.errors import InputError, unknown
from neuromachine.isa.image import Array
from neuromachine.isa.operands import View, align, align_lookup, product_formula
from neuromachine.isa.table import MNEMONICS

Shape: TypeAlias = tuple[int, ...]
Issue: TypeAlias = Callable[[str, Sequence[Any], Callable[[], Any]], simpy.Event]

_KEEP_INTEGERS = ("sign", "step", "ramp", "relu", "abs", "neg", "round", "floor", "trunc")


class Coprocessor:
    """Each method is one instruction, and returns an event whose value is the result.

    Sources broadcast as in NumPy. Results are float32 if the lanes compute on reals, else int64.
    A result without axes is a scalar.
    """

    def __init__(self, issue: Issue) -> None:
        self._issue = issue

    def contract(self, formula: str, x: ArrayLike, w: ArrayLike) -> simpy.Event:
        """A weighted sum written as for `einsum`, such as `bk,kn->bn`. Lanes span `w`'s neurons."""
        sources = _arrays(x, w)
        return self._by_formula("contract.set", formula, _result_type(sources), sources)

    def dot(self, x: ArrayLike, w: ArrayLike) -> simpy.Event:
        """`x @ w`, for vectors and matrices."""
        return self.contract(product_formula(np.ndim(x), np.ndim(w)), x, w)

    def outer(self, x: ArrayLike, w: ArrayLike) -> simpy.Event:
        return self.contract("b,n->bn", x, w)

    def activate(self, function: str, x: ArrayLike) -> simpy.Event:
        dtype = None if function in _KEEP_INTEGERS else "float32"
        return self._on_lanes(f"activate.{function}", _arrays(x), dtype)

    def add(self, a: ArrayLike, b: ArrayLike) -> simpy.Event:
        return self._on_lanes("lane.add", _arrays(a, b))

    def sub(self, a: ArrayLike, b: ArrayLike) -> simpy.Event:
        return self._on_lanes("lane.sub", _arrays(a, b))

    def mul(self, a: ArrayLike, b: ArrayLike) -> simpy.Event:
        return self._on_lanes("lane.mul", _arrays(a, b))

    def div(self, a: ArrayLike, b: ArrayLike) -> simpy.Event:
        return self._on_lanes("lane.div", _arrays(a, b))

    def minimum(self, a: ArrayLike, b: ArrayLike) -> simpy.Event:
        return self._on_lanes("lane.min", _arrays(a, b))

    def maximum(self, a: ArrayLike, b: ArrayLike) -> simpy.Event:
        return self._on_lanes("lane.max", _arrays(a, b))

    def compare(self, a: ArrayLike, sign: str, b: ArrayLike) -> simpy.Event:
        """1 where a condition such as `<=` holds, else 0, as int8."""
        return self._on_lanes(f"compare.{condition(sign)}", _arrays(a, b), "int8")

    def select(self, mask: ArrayLike, a: ArrayLike, b: ArrayLike) -> simpy.Event:
        sources = _arrays(mask, a, b)
        return self._on_lanes("select", sources, _result_type(sources[1:]))

    def reduce(
        self, function: str, x: ArrayLike, axis: int | Sequence[int] | None = None
    ) -> simpy.Event:
        sources = _arrays(x)
        letters = ascii_lowercase[: sources[0].ndim]
        every = range(len(letters))
        reduced = every if axis is None else normalize_axis_tuple(axis, len(letters))
        kept = "".join(letters[each] for each in every if each not in reduced)
        dtype = "int64" if function.startswith("arg") else _result_type(sources)
        return self._by_formula(f"reduce.{function}", f"{letters}->{kept}", dtype, sources)

    def gather(self, table: ArrayLike, index: ArrayLike) -> simpy.Event:
        """`table[index]`, in the table's type. Indices count from 0 up."""
        sources = _arrays(table, index)
        if sources[0].ndim == 0:
            raise InputError("gather needs a table with at least one axis")
        views = align_lookup(*(_view(source.shape) for source in sources))
        operands = list(map(_seen_as, sources, views))
        y = np.empty(operands[1].shape, sources[0].dtype)
        return self._run("gather", y, [y, *operands])

    def random(self, shape: int | Sequence[int], distribution: str = "uniform") -> simpy.Event:
        y = np.empty(shape, np.float32)
        return self._run(f"random.{distribution}", y, [y])

    def _on_lanes(
        self, mnemonic: str, sources: list[Array], dtype: str | None = None
    ) -> simpy.Event:
        shape = np.broadcast(*sources).shape
        y = np.empty(shape, dtype or _result_type(sources))
        spread = [x if x.shape in (shape, ()) else np.broadcast_to(x, shape) for x in sources]
        return self._run(mnemonic, y, [y, *spread])

    def _by_formula(
        self, mnemonic: str, formula: str, dtype: str, sources: list[Array]
    ) -> simpy.Event:
        shape, views = _aligned(formula, *(source.shape for source in sources))
        y = np.zeros(shape, dtype)
        return self._run(mnemonic, y, list(map(_seen_as, [y, *sources], views)))

    def _run(self, mnemonic: str, y: Array, operands: list[Array]) -> simpy.Event:
        if mnemonic not in MNEMONICS:
            name, _, function = mnemonic.partition(".")
            choices = [each.partition(".")[2] for each in MNEMONICS if each.startswith(f"{name}.")]
            raise unknown(f"{name} function", function, choices)
        return self._issue(mnemonic, operands, lambda: y[()])


@lru_cache(maxsize=1024)  # Nodes repeat a few shapes, and aligning costs more than a small product.
def _aligned(formula: str, *shapes: Shape) -> tuple[Shape, list[View]]:
    """The result's shape, and the views of result and sources. `align` refuses any misfit."""
    given, _, produced = formula.replace(" ", "").partition("->")
    extents = dict(zip(given.replace(",", ""), chain(*shapes), strict=False))
    shape = tuple(extents.get(letter, 1) for letter in produced)
    return shape, align(formula, *map(_view, [shape, *shapes]))


def _arrays(*values: ArrayLike) -> list[Array]:
    return [np.asarray(machine_array(value), order="C") for value in values]


def _result_type(sources: list[Array]) -> str:
    return "float32" if any(source.dtype.kind == "f" for source in sources) else "int64"


def _view(shape: Shape) -> View:
    return View.dense(0, "", shape)


def _seen_as(array: Array, view: View) -> Array:
    strides = [stride * array.itemsize for stride in view.strides]
    return np.ndarray(view.fixed_shape, array.dtype, array, 0, strides)
