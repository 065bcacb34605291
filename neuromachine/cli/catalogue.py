"""What `neuromachine list` prints."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from neuromachine.api.parameters import REQUIRED
from neuromachine.api.programs import load_program, shipped_programs
from neuromachine.machine import preset_names
from neuromachine.machine.files import preset_about
from neuromachine.machine.topology import FORMS
from neuromachine.report.text import entry, paragraphs
from neuromachine.simulation import PATTERNS

_INDENT = 20


def catalogue() -> str:
    from neuromachine.compiler import MAPPINGS

    return paragraphs(
        ["Programs (run NAME --param KEY=VALUE)", *_programs()],
        _section("Presets (--machine)", {name: preset_about(name) for name in preset_names()}),
        _section("Topologies (--topology)", FORMS),
        _section("Patterns (traffic --pattern)", PATTERNS),
        _section("Mappings (--mapping)", MAPPINGS),
    )


def _section(heading: str, meanings: Mapping[str, str]) -> list[str]:
    rows = (entry(f"  {name}", meaning, _INDENT) for name, meaning in meanings.items())
    return [heading, *(line for row in rows for line in row)]


def _programs() -> list[str]:
    lines = []
    for name in shipped_programs():
        program = load_program(name)
        lines += entry(f"  {name}", program.about, _INDENT)
        for key, parameter in program.parameters.items():
            setting = f"{key}={_as_typed(parameter.default)}"
            if others := [x for x in _choices(parameter.annotation) if x != parameter.default]:
                setting += f" (or {', '.join(map(_as_typed, others))})"
            lines += entry("", setting, _INDENT + 2)
    return lines


def _choices(annotation: Any) -> list[Any]:
    """The values of a `Literal`, which may be one side of a union."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [x for part in get_args(annotation) for x in _choices(part)]


def _as_typed(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_as_typed, value))
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return "VALUE" if value is REQUIRED else str(value)
