"""The values of assembly's expressions, their checks, and the functions that make them."""

import base64
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .errors import InputError, unknown
from .image import SHOWN_TYPES, Array
from .indexing import Position, moved
from .operands import ELEMENT_BYTES, REGISTER_NAMES, Register, Scalar, View, streamed_view
from .table import ANY, ELEMENT_TYPES, HOST

MAX_RANGE = 2**22
MAX_DATA_ELEMENTS = 2**30

_CONTAINERS = (list, tuple, range, dict)

T = TypeVar("T")


@dataclass(frozen=True)
class TensorType:
    """What a declaration says of a tensor, as in `float32[samples, 4]`."""

    dtype: str
    shape: tuple[int, ...] = ()
    streamed: bool = False
    name: str | None = None
    shown_as: str | None = None
    scale: float | None = None

    def shaped(self, key: Any) -> "TensorType":
        items = list(key) if isinstance(key, tuple) else [key]
        streamed = bool(items) and isinstance(items[0], Register | Position)
        if streamed:
            match Position.of(items[0]):
                case Position([(register, rows)], 0) if register == NAMES["samples"]:
                    items[0] = rows
        shape = tuple(int(expect(item, int)) for item in items)
        if any(extent < 0 for extent in shape):
            raise InputError(f"the shape {shape} has a negative extent")
        return replace(self, shape=shape, streamed=streamed)


def streamed_rows(sample: View) -> View:
    """What a streamed port's name stands for. If a sample is one row, `x[i]` is that row."""
    return streamed_view(sample[0] if sample.shape[:1] == (1,) else sample)


@dataclass(frozen=True)
class Shares:
    """One value for each node of a section."""

    values: tuple[Any, ...]


_KINDS = {
    bool: "a truth value",
    int: "an integer",
    float: "a real number",
    str: "text in quotes",
    list: "a list",
    tuple: "a list",
    range: "a list",
    Register: "a register",
    Position: "a sum of registers",
    View: "a view",
    TensorType: "a type",
}


def kind(value: object) -> str:
    return _KINDS.get(type(value), "data")


def expect(value: object, wanted: type[T]) -> T:
    if not isinstance(value, wanted):
        raise InputError(f"expected {_KINDS[wanted]}, got {kind(value)}")
    return value


def number(value: object) -> int | float:
    if not isinstance(value, int | float):
        raise InputError(f"expected a number, got {kind(value)}")
    return value


def listed(value: object) -> list[Any]:
    """The items of a list, a tuple or a range. Anything else is one item."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


def bounded(value: T) -> T:
    """Lists that hold one another can double with each line, so their items are counted in full."""
    level: list[Any] = [value]
    total = 0
    while level:
        nested = [x.values() if type(x) is dict else x for x in level if type(x) in _CONTAINERS]
        total += sum(map(len, nested))
        if total > 2 * MAX_RANGE:
            raise InputError(f"a list has at most {2 * MAX_RANGE:,} items, with those inside it")
        level = [item for each in nested if type(each) is not range for item in each]
    return value


def integers(*values: object) -> list[int]:
    return [expect(item, int) for value in values for item in listed(value)]


def _extents(*values: object) -> list[Scalar]:
    items = [item for value in values for item in listed(value)]
    shape: list[Scalar] = [x if isinstance(x, Register) else expect(x, int) for x in items]
    if any(isinstance(extent, int) and extent < 0 for extent in shape):
        raise InputError(f"the shape {tuple(shape)} has a negative extent")
    return shape


def block(value: object, tensor: TensorType, *, any_length: bool = False) -> Array:
    """Data as an array of the tensor's type and shape, or with another first extent."""
    if value is ...:
        raise InputError("the listing left these values out; use disasm --full-data")
    if math.prod(tensor.shape) > MAX_DATA_ELEMENTS:
        raise InputError(f"a tensor with data has at most {MAX_DATA_ELEMENTS:,} elements")
    if isinstance(value, bytes):
        array = np.frombuffer(value, np.dtype(tensor.dtype).newbyteorder("<")).astype(tensor.dtype)
    else:
        array = converted(value, tensor.dtype)
    if array.ndim == 0:
        return np.full(tensor.shape, array)
    if array.ndim == 1 and array.size == math.prod(tensor.shape):
        return array.reshape(tensor.shape)
    if array.shape != tensor.shape and not (any_length and array.shape[1:] == tensor.shape[1:]):
        raise InputError(f"data of shape {array.shape} do not fit shape {tensor.shape}")
    return array


def converted(value: object, dtype: str) -> Array:
    """Numbers in an element type. Reals are rounded, but no other change is allowed."""
    try:
        given = np.array(value)
    except ValueError:
        raise InputError("the rows of the data differ in length") from None
    if given.dtype.kind not in "biuf":
        raise InputError("data must be numbers of at most 64 bits, or lists of them")
    with np.errstate(all="ignore"):
        array = given.astype(dtype)
    changed = np.isinf(array) != np.isinf(given) if dtype == "float32" else array != given
    if changed.any():
        raise InputError(f"{given[changed].flat[0]} does not fit {dtype}")
    return array


def _view(
    tensor: object, shape: object, strides: object, offset: object = 0, dtype: object = None
) -> View:
    base, extents, steps = expect(tensor, View), _extents(shape), integers(strides)
    if len(extents) != len(steps):
        raise InputError(f"{len(extents)} extents need as many strides, not {len(steps)}")
    element_type = base.dtype if dtype is None else expect(dtype, TensorType).dtype
    return moved(replace(base.strided(extents, steps), dtype=element_type), Position.of(offset))


def retyped(tensor: View, dtype: str) -> View:
    """A tensor's bytes, as a vector of another element type."""
    if tensor.offset or tensor.indices or not tensor.is_dense:
        raise InputError("only a whole tensor can be seen as another type")
    return View.dense(tensor.segment, dtype, [tensor.size_bytes // ELEMENT_BYTES[dtype]])


def _range(*ends: object) -> range:
    values = range(*integers(*ends))
    if len(values) > MAX_RANGE:
        raise InputError(f"a range has at most {MAX_RANGE:,} items")
    return values


def _length(value: object) -> Scalar:
    return value.shape[0] if isinstance(value, View) and value.rank else len(listed(value))


def _shown_as(tensor: TensorType, dtype: object) -> TensorType:
    if expect(dtype, str) not in SHOWN_TYPES:
        raise unknown("type", dtype, SHOWN_TYPES)
    return replace(tensor, shown_as=str(dtype))


NAMES: dict[str, Any] = {
    **{name: Register(position) for position, name in enumerate(REGISTER_NAMES)},
    **{name: TensorType(name) for name in ELEMENT_TYPES},
    "host": HOST,
    "any": ANY,
    "inf": math.inf,
    "nan": math.nan,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda x: abs(number(x)),
    "base64": lambda text: base64.b64decode(expect(text, str), validate=True),
    "ceil": lambda x: math.ceil(number(x)),
    "floor": lambda x: math.floor(number(x)),
    "len": _length,
    "log2": lambda x: math.log2(number(x)),
    "max": lambda *values: max(map(number, values)),
    "min": lambda *values: min(map(number, values)),
    "range": _range,
    "shares": lambda *values: Shares(values),
    "sqrt": lambda x: math.sqrt(number(x)),
    "view": _view,
}
PROPERTIES = ("T", "shape", "size", *ELEMENT_TYPES)
METHODS: dict[type, dict[str, Callable[..., Any]]] = {
    View: {
        "broadcast_to": lambda view, *shape: view.broadcast_to(_extents(*shape)),
        "reshape": lambda view, *shape: view.reshape(*integers(*shape)),
        "transpose": lambda view, *axes: view.transpose(*integers(*axes)),
    },
    TensorType: {
        "named": lambda tensor, name: replace(tensor, name=expect(name, str)),
        "scaled": lambda tensor, scale: replace(tensor, scale=float(number(scale))),
        "shown_as": _shown_as,
    },
}
