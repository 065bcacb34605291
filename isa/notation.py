"""Instructions as people would write them: names, slices and short forms where they are exact.

Each spelling is a guess, which is checked by doing with it what the assembler would. The raw
form always remains.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import copysign, isnan, prod
from string import ascii_lowercase
from typing import Any

import numpy as np

from .encoding import Statement
from .errors import InputError
from .forms import DEFAULTS, expand, short_mnemonic
from .indexing import Position, subscript
from .operands import Label, Operand, Register, View
from .table import ANY, HOST, MNEMONICS
from .values import retyped
from .writer import broadcast_sources

_PARTNERS = {HOST: "host", ANY: "any"}
Spelling = tuple[str, list[Any], Any]  # The word, its operands and its axis.


def statement_text(statement: Statement, tensors: Sequence[tuple[str, View]]) -> str:
    """One instruction. `tensors` has the name and the whole view of each segment."""
    word, values, axis = next(x for x in _spellings(statement) if _stands_for(x, statement))
    names = list(MNEMONICS[statement.mnemonic][0].operands)
    parts = [_operand_text(x, name, tensors) for name, x in zip(names, values, strict=False)]
    parts += [f'"{formula}"' for formula in values[len(names) :]]
    parts += [] if axis is None else [f"axis={axis[0] if len(axis) == 1 else axis}"]
    return f"{word} {', '.join(parts)}".rstrip()


def real_text(value: float) -> str:
    """The shortest text that gives this float32 back."""
    if isnan(value):
        return "nan" if copysign(1, value) > 0 else "-nan"
    text = str(np.float32(value))
    return text if np.float32(float(text)) == value else repr(value)


def _stands_for(spelling: Spelling, statement: Statement) -> bool:
    if spelling == (statement.mnemonic, list(statement.operands), None):
        return True
    try:
        mnemonic, operands = expand(*spelling)
        return broadcast_sources(mnemonic, operands) == statement.operands
    except InputError:
        return False


def _spellings(statement: Statement) -> Iterator[Spelling]:
    """Spellings that may stand for an instruction, the most readable first."""
    mnemonic, operands = statement.mnemonic, list(statement.operands)
    row, _ = MNEMONICS[mnemonic]
    views = [operand for operand in operands if isinstance(operand, View)]
    bare = [_without_repeats(x) if isinstance(x, View) else x for x in operands]
    if row.name in ("contract", "reduce") and len({view.rank for view in views}) == 1:
        yield from (_contractions if row.name == "contract" else _reductions)(mnemonic, *views)
    elif row.name == "gather":
        yield "take", [operands[0], *bare[1:]], None
    elif row.name == "scatter":
        yield short_mnemonic(mnemonic, "put"), bare, None
    elif row.operands.keys() & DEFAULTS:
        yield mnemonic, operands[:-1], None
    elif row.on_coprocessor:
        yield mnemonic, [operands[0], *map(_before_broadcast, operands[1:])], None
    yield short_mnemonic(mnemonic), operands, None
    yield mnemonic, operands, None


def _axes(view: View, axes: Sequence[int]) -> View:
    return view.strided([view.shape[a] for a in axes], [view.strides[a] for a in axes])


def _stored_order(view: View) -> list[int]:
    """The axes along which a view moves, the slowest first."""
    moving = [axis for axis, stride in enumerate(view.strides) if stride]
    return sorted(moving, key=lambda axis: -abs(view.strides[axis]))


def _without_repeats(view: View) -> View:
    return _axes(view, sorted(_stored_order(view)))


def _before_broadcast(operand: Operand) -> Operand:
    if not isinstance(operand, View):
        return operand
    view = _axes(operand, range(min(_stored_order(operand), default=operand.rank), operand.rank))
    steps = zip(view.shape, view.strides, strict=True)
    return view.strided([extent if stride else 1 for extent, stride in steps], view.strides)


def _contractions(mnemonic: str, y: View, x: View, w: View) -> Iterator[Spelling]:
    bare = [_without_repeats(view) for view in (y, x, w)]
    yield short_mnemonic(mnemonic, "matmul"), [*bare[:2], bare[2].T], None
    yield short_mnemonic(mnemonic, "outer"), bare, None
    stored = [_stored_order(view) for view in (y, x, w)]
    given = [sorted(axes) for axes in stored]
    for orders in ([given[0], *stored[1:]], [*given[:2], stored[2]], given):
        result, *sources = ("".join(ascii_lowercase[8 + a] for a in axes) for axes in orders)
        views = [_axes(view, axes) for view, axes in zip((y, x, w), orders, strict=True)]
        yield short_mnemonic(mnemonic), [*views, f"{','.join(sources)}->{result}"], None


def _reductions(mnemonic: str, y: View, x: View) -> Iterator[Spelling]:
    for order in (_stored_order(x), range(x.rank)):
        reduced = tuple(place for place, axis in enumerate(order) if not y.strides[axis])
        yield mnemonic, [_without_repeats(y), _axes(x, order)], reduced


def _operand_text(operand: Operand, name: str, tensors: Sequence[tuple[str, View]]) -> str:
    if isinstance(operand, View):
        if not 0 <= operand.segment < len(tensors):
            raise InputError(f"the code uses segment {operand.segment}, which does not exist")
        return view_text(operand, *tensors[operand.segment])
    if isinstance(operand, Label):
        return f"L{operand.position}"
    if isinstance(operand, float):
        return real_text(operand)
    if name in ("source", "target") and isinstance(operand, int):
        return _PARTNERS.get(operand, str(operand))
    return str(operand)


def view_text(view: View, name: str, tensor: View) -> str:
    """A view of the tensor with this name."""
    if view.dtype != tensor.dtype:
        with suppress(InputError):
            name, tensor = f"{name}.{view.dtype}", retyped(tensor, view.dtype)
    if view == tensor:
        return name
    if view.dtype == tensor.dtype:
        with suppress(InputError):
            return name + _sliced(view, tensor)
        with suppress(InputError):
            return name + _reshaped(view, tensor)
    offset = _position_text(Position(view.indices, view.offset))
    arguments = [name, str(list(view.shape)), str(list(view.strides)), offset, view.dtype]
    count = 5 if view.dtype != tensor.dtype else 3 if offset == "0" else 4
    return f"view({', '.join(arguments[:count])})"


def _sliced(view: View, tensor: View) -> str:
    """An index and a transposition that give the view."""
    owners = [_axis_for(stride, tensor) if stride else -1 for stride in view.strides]
    moving = sorted(
        (axis for axis in range(view.rank) if owners[axis] >= 0), key=owners.__getitem__
    )
    key: list[Any] = _starts(view, tensor)
    for axis in moving:
        owner = owners[axis]
        step = view.strides[axis] // tensor.strides[owner]
        key[owner] = _slice(key[owner], view.shape[axis], step, tensor.shape[owner])
    # Axes with stride 0 go back among the others where they are in the view.
    order = [moving.pop(0) if owner >= 0 else axis for axis, owner in enumerate(owners)]
    for axis in (axis for axis, owner in enumerate(owners) if owner < 0):
        kept = [place for place, item in enumerate(key) if item is None or isinstance(item, slice)]
        key.insert(kept[axis] if axis < len(kept) else len(key), None)
    axes = [order.index(axis) for axis in range(view.rank)]
    result = subscript(tensor, tuple(key)).transpose(*axes)
    if result.broadcast_to(view.shape) != view:
        raise InputError("not a slice")
    repeated = "" if result == view else f".broadcast_to({_listed(view.shape)})"
    return _key_text(key) + _transposition_text(axes) + repeated


def _reshaped(view: View, tensor: View) -> str:
    """A stretch of the tensor, reshaped and transposed, that gives the view."""
    order = _stored_order(view)
    shape = [view.fixed_shape[axis] for axis in order]
    axes = [order.index(axis) for axis in range(view.rank) if axis in order]
    stretch = view.strided([prod(shape)], [1])
    if stretch.reshape(*shape).transpose(*axes) != view:
        raise InputError("not a dense view")
    whole = replace(tensor, shape=(tensor.size,), strides=(1,)) == stretch
    index = "" if whole else _sliced(stretch, tensor)
    return f"{index}.reshape({_listed(shape)}){_transposition_text(axes)}"


def _axis_for(distance: int, tensor: View) -> int:
    """The slowest axis along which a distance is a whole number of steps."""
    fitting = [axis for axis, step in enumerate(tensor.strides) if step and distance % step == 0]
    if not fitting:
        raise InputError("no axis fits")
    # Axes of one element share their neighbour's stride, and are the last resort.
    return next((axis for axis in fitting if tensor.shape[axis] != 1), fitting[0])


def _starts(view: View, tensor: View) -> list[int | Position]:
    """The index of the view's first element."""
    starts, rest = [], view.offset
    for stride in tensor.strides:
        steps, rest = divmod(rest, stride or 1)
        starts.append(Position((), steps))
    for register, scale in view.indices:
        axis = _axis_for(scale, tensor)
        starts[axis] += Position(((register, scale // tensor.strides[axis]),))
    return [start if start.terms else start.constant for start in starts]


def _slice(start: object, length: int | Register, step: int, extent: int | Register) -> slice:
    if isinstance(start, int) and isinstance(length, int) and isinstance(extent, int):
        stop = start + (length - 1) * step + (1 if step > 0 else -1)
        first, end = (0, extent) if step > 0 else (extent - 1, -1)
        ends = (
            None if start == first else start,
            None if range(start, end, step) == range(start, stop, step) else stop,
        )
        return slice(*ends, None if step == 1 else step)
    if start == 0:
        return slice(None if length == extent else length)
    return slice(start, Position.of(start) + Position.of(length))


def _key_text(key: list[Any]) -> str:
    items = list(map(_item_text, key))
    while items and items[-1] == ":":
        items.pop()
    return f"[{', '.join(items)}]" if items else ""


def _item_text(item: Any) -> str:
    if isinstance(item, slice):
        parts = ["" if x is None else _item_text(x) for x in (item.start, item.stop, item.step)]
        return (" : " if " " in parts[1] else ":").join(parts if parts[2] else parts[:2])
    return "None" if item is None else _position_text(Position.of(item))


def _position_text(position: Position) -> str:
    terms = [f"{scale} * {register}".removeprefix("1 * ") for register, scale in position.terms]
    terms += [str(position.constant)] if position.constant or not terms else []
    return " + ".join(terms).replace("+ -", "- ").replace(" 1 * ", " ")


def _transposition_text(axes: list[int]) -> str:
    if axes == sorted(axes):
        return ""
    return ".T" if axes == sorted(axes, reverse=True) else f".transpose({_listed(axes)})"


def _listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))
