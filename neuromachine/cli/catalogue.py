"""What `neuromachine list` prints."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from neuromachine.api.parameters import REQUIRED, Parameter
from neuromachine.api.programs import Program, load_program, shipped_programs
from neuromachine.machine import preset_names
from neuromachine.machine.faults import KINDS
from neuromachine.machine.files import preset_about
from neuromachine.machine.topology import FORMS
from neuromachine.report.text import entry, paragraphs
from neuromachine.simulation import PATTERNS

_INDENT = 20


def catalogue() -> str:
    from neuromachine.compiler import MAPPINGS

    programs = {name: load_program(name) for name in shipped_programs()}
    return paragraphs(
        _section("Programs (run NAME)", {name: each.about for name, each in programs.items()}),
        _section(
            "Parameters (--param KEY=VALUE; defaults come first, and [KEY] is unset)",
            {name: _parameters(each) for name, each in programs.items() if each.parameters},
        ),
        _section("Presets (--machine)", {name: preset_about(name) for name in preset_names()}),
        _section("Topologies (--topology)", FORMS),
        _section("Patterns (traffic --pattern)", PATTERNS),
        _section("Mappings (--mapping)", MAPPINGS),
        _section("Faults (--fault)", {kind.form: kind.meaning for kind in KINDS}),
    )


def _section(heading: str, meanings: Mapping[str, str]) -> list[str]:
    return [heading, *(line for row in meanings.items() for line in _row(*row))]


def _row(name: str, meaning: str) -> list[str]:
    """A name that is too long for its column has a line to itself."""
    label = f"  {name}"
    if len(label) + 2 > _INDENT:
        return [label, *entry("", meaning, _INDENT)]
    return entry(label, meaning, _INDENT)


def _parameters(program: Program) -> str:
    return "  ".join(_setting(key, parameter) for key, parameter in program.parameters.items())


def _setting(key: str, parameter: Parameter) -> str:
    choices = _choices(parameter.annotation)
    if parameter.default is None or parameter.default in ("", ()):
        return f"[{key}={'|'.join(map(_as_typed, choices))}]" if choices else f"[{key}]"
    values = dict.fromkeys(map(_as_typed, [parameter.default, *choices]))
    return f"{key}={'|'.join(values)}"


def _choices(annotation: Any) -> list[Any]:
    """The values of a `Literal`, which may be one side of a union."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [x for part in get_args(annotation) for x in _choices(part)]


def _as_typed(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_as_typed, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "VALUE" if value is REQUIRED else str(value)
