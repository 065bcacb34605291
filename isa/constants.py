"""The table as Cython declarations. The build writes them to `opcodes.pxd`."""

from collections.abc import Iterable

from . import table


def _enum(members: dict[str, int]) -> str:
    lines = "".join(f"    {member.upper()} = {value}\n" for member, value in members.items())
    return f"cdef enum:\n{lines}"


def _numbered(prefix: str, names: Iterable[str]) -> dict[str, int]:
    return {prefix + name: number for number, name in enumerate(names)}


def cython_declarations() -> str:
    """Opcodes, functions, types, registers and limits, as the text of a `.pxd` file."""
    families = {row.functions.name: row.functions for row in table.TABLE if row.functions}
    limits = {
        "max_rank": table.MAX_RANK,
        "max_operands": table.MAX_OPERANDS,
        "max_tag": table.MAX_TAG,
        "host": table.HOST,
        "any": table.ANY,
        "element_type_count": len(table.ELEMENT_TYPES),
        "special_register_count": len(table.SPECIAL_REGISTERS),
        "register_count": len(table.SPECIAL_REGISTERS) + table.GENERAL_REGISTERS,
        "kind_written": int(table.Kind.WRITTEN),
        "kind_label": int(table.Kind.LABEL),
    }
    return "\n".join(
        [
            "# Generated from isa/table.py.\n",
            _enum(limits),
            _enum({f"op_{row.name}": row.opcode for row in table.TABLE}),
            _enum({f"mode_{mode.name}": mode.value for mode in table.Mode}),
            _enum(_numbered("", table.ELEMENT_TYPES)),
            _enum(_numbered("register_", table.SPECIAL_REGISTERS)),
            *(_enum(_numbered(f"{name}_", each.meanings)) for name, each in families.items()),
        ]
    )
