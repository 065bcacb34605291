"""A sweep's points: every combination of the values, each with all that it takes to run it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import isfinite
from typing import Any

import msgspec

from neuromachine.errors import InputError
from neuromachine.files.access import FilePath
from neuromachine.files.journal import FINGERPRINT, Cell, Row
from neuromachine.machine import Settings
from neuromachine.machine.faults import parse_fault
from neuromachine.machine.files import changed, read_machine, settings_of
from neuromachine.machine.links import is_edge_file
from neuromachine.machine.value_faults import WeightsFile
from neuromachine.report.document import plain
from neuromachine.report.sweep import BOUND, MEASURES, PARETO, REASON, STATUS, WALL
from neuromachine.report.text import printable

from ..parameters import Parameter, bind
from .axes import PARAMETER, Axis

RUN_COLUMNS = ("program", "inputs", "calibrate", "labels", "timing_only", "max_time")
_TAKEN = {
    *(STATUS, REASON, PARETO, BOUND, WALL, FINGERPRINT),
    *("machine", "mapping", "seed", "topology", "faults"),
    *MEASURES,
    *RUN_COLUMNS,
}


@dataclass(frozen=True)
class Point:
    """`settings` is `None` if they do not go together, and `refusal` then says why."""

    settings: Settings | None
    refusal: str
    mapping: str
    seed: int
    params: dict[str, Any]
    cells: Row  # All of the above, as the point's row shows it.
    files: list[FilePath]  # Those that its parameters and faults name.
    key: str = ""


def points_of(
    axes: Sequence[Axis],
    options: Mapping[str, Any],
    changes: Mapping[str, Any],
    faults: Sequence[str],
    parameters: Mapping[str, Parameter],
    params: Mapping[str, Any],
) -> Iterator[Point]:
    """The last axis changes fastest. Its value takes the place of any that is given besides."""
    read = cache(read_machine)
    for values in product(*(axis.values for axis in axes)):
        own = {"option": dict(options), "setting": dict(changes), "parameter": dict(params)}
        for axis, value in zip(axes, values, strict=True):
            own[axis.kind][axis.name] = value
        chosen, bound = own["option"], bind(parameters, own["parameter"])
        flat = changed(read(chosen["machine"]), own["setting"], faults)
        settings, refusal, shown = _resolved(flat)
        shown = chosen | {parameter_column(name): value for name, value in bound.items()} | shown
        cells = {title: cell(value) for title, value in shown.items()}
        files = _files(bound.values(), flat["faults"])
        given = own["parameter"]
        yield Point(settings, refusal, chosen["mapping"], chosen["seed"], given, cells, files)


def column_of(axis: Axis) -> str:
    return parameter_column(axis.name) if axis.kind == "parameter" else axis.name


def parameter_column(name: str) -> str:
    return PARAMETER + name if name in _TAKEN else name


def cell(value: Any) -> Cell:
    """Lists and tables are written as `--vary` reads them."""
    match value := plain(value):
        case list():
            return f"[{','.join(map(_inner, value))}]"
        case dict():
            return "{" + ",".join(f"{printable(key)}={_inner(x)}" for key, x in value.items()) + "}"
        case str():
            return printable(value) or None
        case float():
            return value if isfinite(value) else str(value)
        case bool() | int():
            return value
    return None


def _inner(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(cell(value))


def _files(values: Iterable[Any], specs: Iterable[str]) -> list[FilePath]:
    weights = [fault.path for fault in map(parse_fault, specs) if isinstance(fault, WeightsFile)]
    return [*weights, *(x for x in values if isinstance(x, os.PathLike) and os.path.isfile(x))]


def _resolved(flat: dict[str, Any]) -> tuple[Settings | None, str, dict[str, Any]]:
    """The settings or else the reason against them, and either way their values by dotted key."""
    try:
        settings = settings_of(flat)
    except InputError as error:
        return None, str(error), msgspec.to_builtins(flat)
    shown: dict[str, Any] = {}
    for name, value in msgspec.to_builtins(settings).items():
        is_table = isinstance(value, dict)
        shown |= {f"{name}.{key}": x for key, x in value.items()} if is_table else {name: value}
    if is_edge_file(flat["topology"]):  # Its name says more than a list of edges.
        shown["topology"] = flat["topology"]
    return settings, "", shown
