"""Instructions as 64-bit words.

An instruction is a header, then its operands. The header holds the opcode (bits 0-7), the
function (8-15) and two bits of mode for each operand (from 16). An integer, a register's number,
a label's instruction number or the bits of a float32 take one word.

A view starts with a word that holds its element type (bits 0-7), rank (8-15), number of index
registers (16-23), one bit for each extent that is a register (24-31) and its segment (from 32).
Its offset follows, then a register and a scale for each index, then an extent and a stride for
each axis.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError, unknown
from .operands import REGISTER_NAMES, EncodedView, Label, Operand, Register, View
from .table import (
    BY_OPCODE,
    ELEMENT_TYPES,
    MAX_RANK,
    MNEMONICS,
    SPECIAL_REGISTERS,
    Kind,
    Mode,
    spellings,
)

WORD_BYTES = 8

_TYPE_NUMBERS = {name: number for number, name in enumerate(ELEMENT_TYPES)}
_MODE_NAMES = {0: "an integer", 1: "a register", 2: "a real number", 3: "a view"}
# Plain integers, because the compiler encodes instructions by the hundred thousand.
_INTEGER, _REGISTER, _REAL, _VIEW = map(int, Mode)
_WRITTEN, _LABEL = int(Kind.WRITTEN), int(Kind.LABEL)
_FORMS = {
    mnemonic: (row.opcode | function << 8, [(name, int(k)) for name, k in row.operands.items()])
    for mnemonic, (row, function) in MNEMONICS.items()
}


class Statement(NamedTuple):
    """One instruction with its operands."""

    mnemonic: str
    operands: tuple[Operand, ...]


def encode(mnemonic: str, operands: Sequence[Operand | EncodedView]) -> list[int]:
    """The words of one instruction. A label comes last, and is 0 until it has been placed."""
    if mnemonic not in _FORMS:
        raise unknown_mnemonic(mnemonic)
    header, slots = _FORMS[mnemonic]
    if len(operands) != len(slots):
        raise InputError(f"{mnemonic} takes {len(slots)} operands, got {len(operands)}")
    words = [header]
    for position, operand in enumerate(operands):
        name, kind = slots[position]
        mode = _append_operand(words, operand)
        if not kind >> mode & 1 or isinstance(operand, Label) != bool(kind & _LABEL):
            raise InputError(f"operand {name} of {mnemonic} must be {describe(Kind(kind))}")
        if kind & _WRITTEN and mode == _REGISTER and words[-1] < len(SPECIAL_REGISTERS):
            raise InputError(f"register {operand} is read-only")
        words[0] |= mode << 16 + 2 * position
    return words


def encode_views(views: View, count: int) -> list[EncodedView]:
    """Many views of one form at once. Each number in `views` may be a column of `count` numbers."""
    columns: list[Any] = []
    _append_view(columns, views)
    words = np.empty((len(columns), count), np.int64)
    for position, column in enumerate(columns):
        words[position] = column
    return list(map(EncodedView, words.T.tolist()))


def describe(kind: Kind) -> str:
    """What an operand of this kind may be, in words."""
    if kind & Kind.LABEL:
        return "a label"
    return " or ".join(name for mode, name in _MODE_NAMES.items() if kind >> mode & 1)


def unknown_mnemonic(mnemonic: str, others: Iterable[str] = ()) -> InputError:
    """The error that lists an instruction's functions, or else all instructions and `others`."""
    rows = {row.name: row for row in BY_OPCODE.values()}
    family = rows.get(mnemonic.partition(".")[0])
    return unknown("instruction", mnemonic, spellings(family) if family else [*rows, *others])


def _append_operand(words: list[int], operand: Operand | EncodedView) -> int:
    if isinstance(operand, EncodedView):
        words += operand
        return _VIEW
    if isinstance(operand, View):
        _append_view(words, operand)
        return _VIEW
    if isinstance(operand, Register):
        words.append(operand.number)
        return _REGISTER
    if isinstance(operand, (int, np.integer)):
        if not -(2**63) <= operand < 2**63:
            raise InputError(f"{operand} does not fit 64 bits")
        words.append(int(operand))
        return _INTEGER
    if isinstance(operand, Label):
        words.append(operand.position or 0)
        return _INTEGER
    if isinstance(operand, float | np.floating):
        words.append(int(np.float32(operand).view(np.uint32)))
        return _REAL
    raise InputError(f"a {type(operand).__name__} cannot be an operand")


def _append_view(words: list[int], view: View) -> None:
    rank, start = len(view.shape), len(words)
    if rank > MAX_RANK:
        raise InputError(f"a view has at most {MAX_RANK} axes, not {rank}")
    if len(view.indices) > 255:
        raise InputError(f"a view has at most 255 index registers, not {len(view.indices)}")
    header = _TYPE_NUMBERS[view.dtype] | rank << 8 | len(view.indices) << 16 | view.segment << 32
    words += (header, view.offset)
    for register, scale in view.indices:
        words += (register.number, scale)
    for axis, extent in enumerate(view.shape):
        if isinstance(extent, Register):
            words[start] |= 1 << 24 + axis
            words += (extent.number, view.strides[axis])
        else:
            words += (extent, view.strides[axis])


def decode(code: Sequence[int]) -> Iterator[Statement]:
    """The instructions in a block of code. Labels come back placed and unnamed."""
    words = iter(code)
    for number, header in enumerate(words):
        try:
            row = BY_OPCODE[header & 0xFF]
            mnemonic = spellings(row)[header >> 8 & 0xFF]
            operands = [
                _read_operand(words, Mode(header >> 16 + 2 * position & 3), kind)
                for position, kind in enumerate(row.operands.values())
            ]
        except (LookupError, StopIteration):
            raise InputError(f"instruction {number} is illegal: {header:#x}") from None
        yield Statement(mnemonic, tuple(operands))


def _read_operand(words: Iterator[int], mode: Mode, kind: Kind) -> Operand:
    word = next(words)
    if not kind >> mode & 1:
        raise LookupError(mode)
    if mode is Mode.VIEW:
        return _read_view(word, words)
    if mode is Mode.REGISTER:
        return _register(word)
    if mode is Mode.REAL:
        return float(np.uint32(word & 0xFFFFFFFF).view(np.float32))
    return Label(position=word) if kind & Kind.LABEL else word


def _read_view(header: int, words: Iterator[int]) -> View:
    offset = next(words)
    indices = [(_register(next(words)), next(words)) for _ in range(header >> 16 & 0xFF)]
    axes = [(next(words), next(words)) for _ in range(header >> 8 & 0xFF)]
    shape = [_register(n) if header >> 24 + axis & 1 else n for axis, (n, _) in enumerate(axes)]
    strides = tuple(stride for _, stride in axes)
    dtype = ELEMENT_TYPES[header & 0xFF]
    return View(header >> 32, dtype, tuple(shape), strides, offset, tuple(indices))


def _register(number: int) -> Register:
    if not 0 <= number < len(REGISTER_NAMES):
        raise LookupError(number)
    return Register(number)
