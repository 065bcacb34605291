"""Short forms: readable spellings that each stand for one instruction of the table."""

from collections.abc import Sequence
from typing import Any

from .encoding import Statement, unknown_mnemonic
from .errors import InputError
from .indexing import Position
from .operands import (
    Label,
    Operand,
    Register,
    View,
    align,
    align_lookup,
    align_product,
    align_reduction,
    align_scatter,
)
from .table import MNEMONICS, UPDATES, Instruction
from .values import converted, expect, integers, kind

SHORT_FORMS = {"matmul": "contract", "outer": "contract", "take": "gather", "put": "scatter"}
DEFAULTS = {"tag": 0, "first": 0}


def full_mnemonic(word: str) -> str:
    """The table's mnemonic for a word such as `matmul.add`. An update is `set` unless given."""
    name, dot, function = word.partition(".")
    mnemonic = SHORT_FORMS.get(name, name) + dot + function
    for each in (mnemonic, f"{mnemonic}.set"):
        if each in MNEMONICS:
            return each
    raise unknown_mnemonic(mnemonic, others=SHORT_FORMS)


def short_mnemonic(mnemonic: str, form: str = "") -> str:
    """The shortest word for a mnemonic, in a short form if one is given."""
    row, _ = MNEMONICS[mnemonic]
    word = mnemonic.replace(row.name, form or row.name, 1)
    return word.removesuffix(".set") if row.functions is UPDATES else word


def expand(word: str, values: Sequence[Any], axis: Any = None) -> Statement:
    """The instruction that a word and the values of its operands stand for."""
    mnemonic, name = full_mnemonic(word), word.partition(".")[0]
    row, _ = MNEMONICS[mnemonic]
    if axis is not None and name != "reduce":
        raise InputError("only reduce takes an axis")
    if name == "contract" and values and isinstance(values[-1], str):
        views = [expect(value, View) for value in _counted(word, row, values[:-1])]
        return Statement(mnemonic, tuple(align(values[-1], *views)))
    operands = [_operand(value) for value in _counted(word, row, values)]
    if name in SHORT_FORMS or axis is not None:
        return Statement(mnemonic, tuple(_aligned(name, operands, axis)))
    return Statement(mnemonic, tuple(operands))


def _counted(word: str, row: Instruction, values: Sequence[Any]) -> list[Any]:
    names = list(row.operands)
    optional = bool(names) and names[-1] in DEFAULTS
    if optional and len(values) == len(names) - 1:
        return [*values, DEFAULTS[names[-1]]]
    if len(values) != len(names):
        count = f"{len(names) - 1} or {len(names)}" if optional else str(len(names))
        raise InputError(f"{word} takes {count} operand{'s' * (count != '1')}, got {len(values)}")
    return list(values)


def _operand(value: Any) -> Operand:
    if isinstance(value, Position):
        raise InputError("registers can be combined only in an index; use add, sub or mul")
    if not isinstance(value, View | Register | Label | int | float):
        raise InputError(f"{kind(value)} cannot be an operand")
    if isinstance(value, float):
        converted(value, "float32")
    return value


def _aligned(name: str, operands: list[Any], axis: Any) -> Sequence[Operand]:
    if name == "put":
        return align_scatter(expect(operands[0], View), expect(operands[1], View), operands[2])
    views = [expect(operand, View) for operand in operands]
    match name:
        case "matmul":
            return align_product(*views)
        case "outer":
            return align("i,j->ij", *views)
        case "take":
            return [views[0], *align_lookup(*views[1:])]
    return align_reduction(views[0], views[1], integers(axis))


def check_extents(statement: Statement) -> None:
    """Refuse views of different shapes where the writer does not broadcast them."""
    row, _ = MNEMONICS[statement.mnemonic]
    if row.name not in _ADVICE:
        return
    named = zip(row.operands, statement.operands, strict=True)
    shapes = [x.shape[name == "table" :] for name, x in named if isinstance(x, View) and x.rank]
    extents = ({n for n in axis if isinstance(n, int)} for axis in zip(*shapes, strict=False))
    if len(set(map(len, shapes))) > 1 or any(len(fixed) > 1 for fixed in extents):
        listed = " and ".join(map(str, dict.fromkeys(shapes)))
        raise InputError(f"{row.name} needs views of one shape, not {listed}; {_ADVICE[row.name]}")


_ADVICE = {
    "contract": 'add a formula such as "bk,kn->bn", or use matmul',
    "reduce": "name the axis, as in axis=1",
    "gather": "take picks whole rows",
    "scatter": "put writes whole rows",
}
