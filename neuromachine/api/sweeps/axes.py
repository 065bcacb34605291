"""What a sweep varies: its keys, and their values, each read and checked on its own."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any, Literal, TypeAlias

import numpy as np

from neuromachine.errors import InputError, unknown
from neuromachine.machine.files import check_topology, read_changes, read_machine
from neuromachine.machine.values import convert

from ..build import checked_seed
from ..parameters import Parameter

Values: TypeAlias = str | Iterable[Any]

MAX_POINTS = 50_000
PARAMETER = "param."  # Before a parameter's name, where that alone would mean something else.


@dataclass(frozen=True)
class Axis:
    kind: Literal["option", "setting", "parameter"]
    name: str
    values: list[Any]


def read_axes(vary: Mapping[str, Values], parameters: Mapping[str, Parameter]) -> list[Axis]:
    if not vary:
        raise InputError("a sweep needs something to vary, as in --vary coprocessor.lanes=16,64")
    listed = {key: _listed(key, values) for key, values in vary.items()}
    if prod(map(len, listed.values())) > MAX_POINTS:
        raise InputError(f"a sweep may have {MAX_POINTS:,} points, and this one has more")
    axes = [_axis(key, values, parameters) for key, values in listed.items()]
    _refuse_repeats("--vary", [(axis.kind, axis.name) for axis in axes], list(vary))
    for axis, (key, given) in zip(axes, listed.items(), strict=True):
        _refuse_repeats(f"--vary {key}", axis.values, given)
    return axes


def checked_mapping(name: str) -> str:
    if name != "auto":
        from neuromachine.compiler import MAPPINGS

        if name not in list(MAPPINGS):
            raise unknown("mapping", name, MAPPINGS)
    return name


def checked_changes(overrides: Mapping[str, Any]) -> dict[str, Any]:
    changes = read_changes(overrides)
    if "topology" in changes:
        check_topology(changes["topology"])
    return changes


def _axis(key: str, values: list[Any], parameters: Mapping[str, Parameter]) -> Axis:
    name = key.removeprefix(PARAMETER)
    if key in _OPTIONS:
        return Axis("option", key, list(map(_OPTIONS[key], values)))
    if name == key and ("." in key or key.lower() in _UNDOTTED):
        return Axis("setting", key.lower(), [_setting(key.lower(), value) for value in values])
    if name not in parameters:
        keys = [*parameters, *_OPTIONS, *_UNDOTTED, "a setting such as coprocessor.lanes"]
        raise unknown("key to vary", key, keys)
    annotation = parameters[name].annotation
    return Axis("parameter", name, [convert(name, value, annotation) for value in values])


def _setting(key: str, value: Any) -> Any:
    if key in _UNDOTTED and isinstance(value, str) and value.startswith("["):
        inner = value[1:].removesuffix("]").strip()
        value = inner if key == "topology" else list(filter(None, _split(key, inner)))
    return checked_changes({key: value})[key]


def _machine(value: Any) -> str:
    name = os.path.expanduser(str(value))  # A shell leaves the ~ in a list alone.
    read_machine(name)
    return name


_UNDOTTED = ("topology", "faults")
_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "machine": _machine,
    "mapping": checked_mapping,
    "seed": checked_seed,
}


def _listed(key: str, values: Values) -> list[Any]:
    if isinstance(values, str):
        if "" in (texts := list(_split(key, values))):
            raise InputError(f"--vary {key} has an empty value; write {key}=A,B,C")
        return texts
    if not isinstance(values, Iterable) or not (some := list(islice(values, MAX_POINTS + 1))):
        raise InputError(f"--vary {key} needs a list of values, not {values!r}")
    return [value.tolist() if isinstance(value, np.ndarray) else value for value in some]


def _split(key: str, text: str) -> Iterator[str]:
    """At the commas that are outside all brackets."""
    depth = start = 0
    for place, character in enumerate(text):
        depth += (character in "[({") - (character in "])}")
        if depth < 0:
            break
        if character == "," and not depth:
            yield text[start:place].strip()
            start = place + 1
    if depth:
        raise InputError(f"--vary {key}: the brackets in {text!r} do not pair up")
    yield text[start:].strip()


def _refuse_repeats(where: str, values: list[Any], as_given: list[Any]) -> None:
    seen = set()
    for spelling, given in zip(map(repr, values), as_given, strict=True):
        if spelling in seen:
            raise InputError(f"{where} has {given} twice")
        seen.add(spelling)
