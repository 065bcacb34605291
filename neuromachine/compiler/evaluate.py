"""What primitives mean, in NumPy, with the machine's arithmetic.

This folds constants, calibrates scales and checks the machine. It never stands in for it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from .primitives import Access, Contract, Lookup, Map, Network, Primitive, Reduce, Tensor


def evaluate(network: Network, inputs: Mapping[str, Array]) -> dict[Tensor, Array]:
    """The value of every input and result for one sample. Values may be read-only views."""
    values = {
        tensor: np.asarray(inputs[name], tensor.dtype).reshape(tensor.shape)
        for name, tensor in network.inputs.items()
    }
    for primitive in network.primitives:
        execute(primitive, values)
    return values


def execute(primitive: Primitive, values: dict[Tensor, Array]) -> None:
    """Add what one primitive produces to `values`, which holds its arguments but the constants."""
    tensor = primitive.result.tensor
    with np.errstate(all="ignore"):
        if isinstance(primitive, Lookup) and primitive.update:
            _scatter(primitive, values)
        elif 0 in tensor.shape:
            values[tensor] = np.zeros(tensor.shape, tensor.dtype)
        else:
            _write(primitive, _stored(_compute(primitive, values), tensor.dtype), values)


def read(access: Access, extents: Sequence[int], array: Array) -> Array:
    """The elements that loops reach, with an axis for each loop: of length 1 if they repeat."""
    origin = [index.offset for index in access.indices]
    if not access.is_inside(extents):
        spans = zip(access.box(extents), array.shape, strict=True)
        margins = [(max(-span.start, 0), max(span.stop - length, 0)) for span, length in spans]
        array = np.pad(array, margins, constant_values=access.fill)
        origin = [start + before for start, (before, _) in zip(origin, margins, strict=True)]
    strides = [0] * len(extents)
    for index, stride in zip(access.indices, array.strides, strict=True):
        for loop, step in index.terms:
            strides[loop] += step * stride
    shape = [extent if stride else 1 for extent, stride in zip(extents, strides, strict=True)]
    corner: Any = (*(slice(start, None) for start in origin), ...)
    return as_strided(array[corner], shape, strides)


def _value(tensor: Tensor, values: Mapping[Tensor, Array]) -> Array:
    return values[tensor] if tensor.value is None else tensor.value


def _sources(primitive: Primitive, values: Mapping[Tensor, Array]) -> list[Array]:
    return [
        read(argument, primitive.extents, _value(argument.tensor, values))
        if isinstance(argument, Access)
        else np.full([1] * len(primitive.extents), argument)
        for argument in primitive.arguments
    ]


def _compute(primitive: Primitive, values: Mapping[Tensor, Array]) -> Array:
    """The result, with an axis for each loop, before it is stored."""
    sources = _sources(primitive, values)
    if isinstance(primitive, Lookup):
        table = _table(primitive, _value(primitive.reads[0].tensor, values))
        return np.take_along_axis(table, _positions(primitive, sources[1])[None], 0)[0, ...]
    real = any(source.dtype.kind == "f" for source in sources)
    lanes = [source.astype(np.float32 if real else np.int64, copy=False) for source in sources]
    match primitive:
        case Contract():
            return _contract(primitive, *lanes)
        case Reduce():
            return _reduce(primitive, *lanes)
        case Map(mnemonic="convert"):
            return _convert(primitive.result.tensor.dtype, *lanes)
        case Map():
            return np.asarray(LANE_FUNCTIONS[primitive.mnemonic](*lanes))
    return sources[0]


def _stored(array: Array, dtype: str) -> Array:
    """Stores to an integer type round to the nearest even number, and saturate."""
    if dtype == "float32" or np.can_cast(array.dtype, dtype):
        return array.astype(dtype, copy=False)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if array.dtype.kind == "f":
        array = np.rint(np.nan_to_num(array.astype(np.float64)))
    return np.where(array >= high, high, np.maximum(array, low).astype(dtype))


def _write(primitive: Primitive, array: Array, values: dict[Tensor, Array]) -> None:
    result, extents, reduced = primitive.result, primitive.extents, primitive.reduced
    kept = [
        loop
        for index in result.indices
        for loop, _ in sorted(index.terms, key=lambda term: -term[1])
    ]
    lengths = [extents[loop] for loop in kept] + [1] * len(reduced)
    box = result.box(extents)
    block = np.broadcast_to(array.transpose(kept + reduced), lengths).reshape(list(map(len, box)))
    if block.shape == result.tensor.shape:
        values[result.tensor] = block
    else:
        whole = values.setdefault(result.tensor, np.empty(result.tensor.shape, block.dtype))
        whole[tuple(slice(span.start, span.stop) for span in box)] = block


def _in_full(array: Array, primitive: Primitive) -> Array:
    """The array with its repeats along the reduced loops, where they count."""
    shape = list(array.shape)
    for loop in primitive.reduced:
        shape[loop] = primitive.extents[loop]
    return np.broadcast_to(array, shape)


def _contract(primitive: Contract, x: Array, w: Array) -> Array:
    def own_loops(array: Array) -> list[int]:
        return [loop for loop, length in enumerate(array.shape) if length > 1]

    x, w = _in_full(x, primitive), _in_full(w, primitive)
    kept = sorted({*own_loops(x), *own_loops(w)} - {*primitive.reduced})
    y = np.einsum(x.squeeze(), own_loops(x), w.squeeze(), own_loops(w), kept, optimize=True)
    return np.expand_dims(y, [loop for loop in range(x.ndim) if loop not in kept])


def _reduce(primitive: Reduce, x: Array) -> Array:
    reduced = primitive.reduced
    x = np.moveaxis(_in_full(x, primitive), reduced, range(len(reduced)))
    rows = x.reshape(-1, *x.shape[len(reduced) :])
    return np.expand_dims(getattr(rows, primitive.function)(axis=0), reduced)


def _table(primitive: Lookup, array: Array) -> Array:
    """A table as the loops reach it, behind a first axis for the positions."""
    first = read(primitive.reads[0], primitive.extents, array)
    shape = (array.shape[primitive.axis], *first.shape)
    return as_strided(first, shape, (array.strides[primitive.axis], *first.strides))


def _positions(primitive: Lookup, positions: Array) -> Array:
    length = primitive.reads[0].tensor.shape[primitive.axis]
    if positions.min() < 0 or positions.max() >= length:
        raise InputError(f"{primitive.layer}: an index is outside an axis of {length}")
    return positions.astype(np.intp)


def _scatter(primitive: Lookup, values: dict[Tensor, Array]) -> None:
    _, positions, x = _sources(primitive, values)
    result = np.array(_value(primitive.reads[0].tensor, values), order="C")
    values[primitive.result.tensor] = result
    cells = _table(primitive, np.arange(result.size).reshape(result.shape))
    chosen = np.take_along_axis(cells, _positions(primitive, positions)[None], 0)[0]
    chosen, x = (np.broadcast_to(each, primitive.extents).ravel() for each in (chosen, x))
    total = result.astype(np.float32 if result.dtype.kind == "f" else np.int64).ravel()
    (np.add.at if primitive.update == "add" else np.put)(total, chosen, x)
    result[...] = _stored(total, result.dtype.name).reshape(result.shape)


def _convert(dtype: str, x: Array, multiplier: Array, shift: Array, zero: Array) -> Array:
    if x.dtype.kind == "f" or dtype == "float32":
        scaled = np.ldexp((x * multiplier).astype(np.float32), -shift.astype(np.int32))
        return np.asarray((scaled if dtype == "float32" else np.rint(scaled)) + zero)
    # Python's integers, since the product may need 128 bits.
    product = x.astype(object) * multiplier << np.maximum(-shift, 0).astype(object)
    divisor = 1 << np.maximum(shift, 0).astype(object)
    quotient = product // divisor
    exact = quotient + (product % divisor * 2 + quotient % 2 > divisor) + zero.astype(object)
    return np.asarray(np.clip(np.asarray(exact, object), -(2**63), 2**63 - 1), np.int64)


def _divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _power(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a**b
    return np.where((b < 0) & (abs(a) != 1), 0, a ** abs(b))


def _in_reals(function: Callable[[Array], Any], x: Array) -> Any:
    return function(x if x.dtype.kind == "f" else x.astype(np.float32))


def _in_steps(function: Callable[[Array], Any], x: Array) -> Any:
    return function(x) if x.dtype.kind == "f" else x


LANE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "activate.sign": lambda x: np.where(x >= 0, 1, -1),
    "activate.step": lambda x: x > 0,
    "activate.ramp": lambda x: np.clip(x, -1, 1),
    "activate.relu": lambda x: np.maximum(x, 0),
    "activate.abs": np.abs,
    "activate.neg": np.negative,
    "activate.round": partial(_in_steps, np.rint),
    "activate.floor": partial(_in_steps, np.floor),
    "activate.trunc": partial(_in_steps, np.trunc),
    "activate.sigmoid": partial(_in_reals, lambda x: 1 / (1 + np.exp(-x))),
    "activate.tanh": partial(_in_reals, np.tanh),
    "activate.arctan": partial(_in_reals, lambda x: 2 / np.pi * np.arctan(x)),
    "activate.exp": partial(_in_reals, np.exp),
    "activate.log": partial(_in_reals, np.log),
    "activate.sqrt": partial(_in_reals, np.sqrt),
    "activate.erf": partial(_in_reals, lambda x: np.vectorize(math.erf, [x.dtype])(x)),
    "lane.add": np.add,
    "lane.sub": np.subtract,
    "lane.mul": np.multiply,
    "lane.div": _divide,
    "lane.mod": np.mod,
    "lane.min": np.minimum,
    "lane.max": np.maximum,
    "lane.pow": _power,
    "compare.eq": np.equal,
    "compare.ne": np.not_equal,
    "compare.lt": np.less,
    "compare.le": np.less_equal,
    "compare.gt": np.greater,
    "compare.ge": np.greater_equal,
    "muladd": lambda a, b, c: a * b + c,
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "select": lambda mask, a, b: np.where(mask != 0, a, b),
    "copy": np.asarray,
}
