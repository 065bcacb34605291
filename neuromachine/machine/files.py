"""Presets, machine files and overrides, merged into checked settings."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import inspect

from neuromachine.errors import InputError, unknown

from .settings import Settings
from .topology import parse_topology

PRESET_FOLDER = Path(__file__).parent / "presets"
DEFAULT_PRESET = "reference"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESET_FOLDER.glob("*.toml"))


def load_settings(
    machine: str | os.PathLike[str] = DEFAULT_PRESET, overrides: Mapping[str, Any] | None = None
) -> Settings:
    """Read a preset or a `.toml` file, then apply overrides such as `{"link.latency_ns": 50}`."""
    tables: dict[str, Any] = {}
    for key, value in (_read(os.fspath(machine)) | _checked(overrides or {})).items():
        table, _, name = key.rpartition(".")
        (tables.setdefault(table, {}) if table else tables)[name] = value
    fabric = parse_topology(tables["topology"])
    settings = msgspec.convert(tables | {"topology": fabric.name}, Settings)
    if settings.host.node >= fabric.count:
        raise InputError(
            f"host.node is {settings.host.node}, but {fabric.name} has nodes 0 to {fabric.count - 1}"
        )
    return settings


def _read(machine: str) -> dict[str, Any]:
    """The settings of a preset or a file under dotted keys, those of its base included."""
    is_preset = machine in preset_names()
    path = PRESET_FOLDER / f"{machine}.toml" if is_preset else Path(machine)
    if path.suffix.lower() != ".toml":
        raise unknown("machine", machine, [*preset_names(), "FILE.toml"])
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        base = tables.pop("base", DEFAULT_PRESET)
        if base not in preset_names():
            raise unknown("base", base, preset_names())
        return ({} if machine == base else _read(base)) | _checked(tables)
    except OSError as error:
        raise InputError(f"cannot read {machine}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{machine}: {error}") from None


def _checked(tables: Mapping[str, Any]) -> dict[str, Any]:
    types = dict(_types(Settings))
    values = {}
    for key, value in _flattened(tables):
        if key not in types:
            siblings = [k for k in types if k.partition(".")[0] == key.partition(".")[0]]
            raise unknown("setting", key, siblings or types)
        plain = value.item() if isinstance(value, np.generic) else value
        try:
            values[key] = msgspec.convert(plain, types[key], strict=False)
        except msgspec.ValidationError:
            raise InputError(f"{key} must be {_describe(types[key])}, not {value!r}") from None
    return values


def _flattened(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _types(table: type[msgspec.Struct], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in msgspec.structs.fields(table):
        if isinstance(field.type, msgspec.StructMeta):
            yield from _types(field.type, f"{field.name}.")
        else:
            yield prefix + field.name, field.type


def _describe(annotation: Any) -> str:
    match inspect.type_info(annotation):
        case inspect.LiteralType(values=choices):
            return "one of " + ", ".join(map(str, choices))
        case inspect.IntType(ge=low, le=high):
            return f"a whole number from {low}" + (f" to {high:,}" if high else " up")
        case inspect.FloatType(gt=above, ge=low, le=high):
            lower = f"from {low:g}" if above is None else f"above {above:g} and up"
            return f"a number {lower} to {high:g}"
        case inspect.BoolType():
            return "true or false"
    return "text"
