"""The reference page, made from the table. `python -m neuromachine.isa.reference` prints it."""

from collections.abc import Iterable, Sequence

from . import table
from .table import Cost, Instruction, Kind

_KIND_LETTERS = {Kind.VIEW: "V", Kind.REGISTER: "R", Kind.INTEGER: "I", Kind.REAL: "F"}

_PAGE = """\
# Instruction set

<!-- Generated: python -m neuromachine.isa.reference > docs/instruction-set.md -->

A node has {count} instructions. [Assembly](assembly.md) and the [builder](builder.md) are the two
ways to write them, and [Images](images.md) gives their encoding.

## Registers

Registers hold 64-bit integers, and arithmetic on them wraps round. `r0` to `r{last_register}` are
general, and start at 0. The others are read-only:

{registers}

## Operands

| Letter | Operand |
|---|---|
| V | A view of memory |
| R | A register |
| I | An integer of 64 bits |
| F | A real number, held as float32 |
| L | A label |

A node's memory is a set of *segments*, one for each tensor. A *view* names a segment, an element
type ({types}), an offset, and up to {max_rank} axes, each with an
extent and a stride. Offsets and strides count elements, and strides may be zero or negative. An
extent may be a register, and the offset may add multiples of registers. A view that reaches outside
its segment traps, and so does a write to a read-only segment.

## Processor

Costs are in cycles of `node.clock_mhz`. Division by zero traps.

{processor}

## Messages

{messages}

The host is node {host}, and the source {any} means any node. Tags run from 0 to {max_tag:,}.
Messages of one source and tag arrive in order. `receive` traps unless the message has the view's
element type and number of bytes. [Timing](timing.md) describes the two kinds of channel.

## Coprocessor

Costs are in cycles of `coprocessor.clock_mhz`, and the processor waits meanwhile. The host has no
coprocessor. These are the costs of plain lanes; [Coprocessors](coprocessors.md) has the others.

{coprocessor}

- All views of an instruction have the same extents, and `elements` is their product. A number, a
  register or a view without axes is one element that serves any shape. The `table` of `gather` and
  `scatter` has one more axis in front, and an index outside it traps.
- In `contract`, `K` is the product of the extents along which `y` has stride 0. `N`, the neurons,
  is that of the other axes along which `w` moves, and `B` that of the rest.
- Sources are read before anything is written, so they may overlap the result.
- Lanes compute in float32 if any source is real, or if the activation needs it, and otherwise in
  64-bit integers. A result stored in an integer type is rounded to nearest even and saturated, and
  overflows are counted.

## Functions

A suffix chooses the function, as in `branch.lt` and `activate.tanh`.

{functions}
"""


def reference_page() -> str:
    """The text of `docs/instruction-set.md`."""
    rows = table.TABLE
    registers = [(f"`{name}`", meaning) for name, meaning in table.SPECIAL_REGISTERS.items()]
    return _PAGE.format(
        count=len(rows),
        last_register=table.GENERAL_REGISTERS - 1,
        registers=_table(("Register", "Holds"), registers),
        types=", ".join(table.ELEMENT_TYPES),
        max_rank=table.MAX_RANK,
        host=table.HOST,
        any=table.ANY,
        max_tag=table.MAX_TAG,
        processor=_instructions(row for row in rows if isinstance(row.cost, int)),
        messages=_instructions(row for row in rows if row.cost is Cost.MESSAGE),
        coprocessor=_instructions(row for row in rows if row.on_coprocessor),
        functions="\n\n".join(_function_tables()),
    )


def _instructions(rows: Iterable[Instruction]) -> str:
    return _table(("Opcode", "Instruction", "Operands", "Meaning", "Cycles"), map(_cells, rows))


def _cells(row: Instruction) -> list[str]:
    suffix = f".{row.functions.name.upper()}" if row.functions else ""
    form = f"{row.name}{suffix} {', '.join(row.operands)}".rstrip()
    kinds = ", ".join(map(_letters, row.operands.values()))
    cost = f"`{row.cost.value}`" if isinstance(row.cost, Cost) else str(row.cost)
    return [f"{row.opcode:#04x}", f"`{form}`", kinds, row.meaning, cost]


def _letters(kind: Kind) -> str:
    if kind & Kind.LABEL:
        return "L"
    return "/".join(letter for allowed, letter in _KIND_LETTERS.items() if kind & allowed)


def _function_tables() -> Iterable[str]:
    families = {row.functions.name: row.functions for row in table.TABLE if row.functions}
    for name, family in families.items():
        meanings = enumerate(family.meanings.items())
        rows = [(str(number), f"`{word}`", meaning) for number, (word, meaning) in meanings]
        yield _table(("Number", name.upper(), "Meaning"), rows)


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (titles, *rows))
    return "\n".join([head, "|---" * len(titles) + "|", *body])


if __name__ == "__main__":
    print(reference_page(), end="")
