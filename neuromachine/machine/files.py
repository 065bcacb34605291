"""Presets, machine files and overrides, merged into checked settings."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from neuromachine.errors import InputError, unknown
from neuromachine.files.access import FilePath, read_text, suffix_of

from .settings import Settings, parse_topology
from .values import convert

PRESET_FOLDER = Path(__file__).parent / "presets"
DEFAULT_PRESET = "reference"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESET_FOLDER.glob("*.toml"))


def preset_about(name: str) -> str:
    """The comment on a preset's first line."""
    return read_text(PRESET_FOLDER / f"{name}.toml").partition("\n")[0].lstrip("# ")


def load_settings(
    machine: FilePath = DEFAULT_PRESET, overrides: Mapping[str, Any] | None = None
) -> Settings:
    """Read a preset or a `.toml` file, then apply overrides such as `{"link.latency_ns": 50}`."""
    values = _read(os.fspath(machine)) | _checked(dict(_flattened(overrides or {})))
    tables: dict[str, Any] = {}
    for key, value in values.items():
        table, _, name = key.rpartition(".")
        (tables.setdefault(table, {}) if table else tables)[name] = value
    fabric = parse_topology(tables["topology"], tables["link"]["directions"])
    settings = msgspec.convert(tables | {"topology": fabric.name}, Settings)
    if settings.host.node >= fabric.count:
        nodes = f"{fabric.name} has nodes 0 to {fabric.count - 1}"
        raise InputError(f"host.node is {settings.host.node}, but {nodes}")
    return settings


def _read(machine: str) -> dict[str, Any]:
    """The settings of a preset or a file under dotted keys, those of its base included."""
    path = PRESET_FOLDER / f"{machine}.toml" if machine in preset_names() else machine
    if suffix_of(path) != ".toml":
        raise unknown("machine", machine, [*preset_names(), "FILE.toml"])
    text = read_text(path)
    try:
        values = dict(_flattened(tomllib.loads(text)))
        if not values:
            raise InputError("it holds no settings")
        base = values.pop("base", DEFAULT_PRESET)
        if base not in preset_names():
            raise unknown("base", base, preset_names())
        return ({} if machine == base else _read(base)) | _checked(values)
    except ValueError as error:
        raise InputError(f"{machine}: {error}") from None


def _checked(values: Mapping[str, Any]) -> dict[str, Any]:
    types = _types(Settings)
    for key in values:
        if key not in types:
            siblings = [k for k in types if k.partition(".")[0] == key.partition(".")[0]]
            raise unknown("setting", key, siblings or types)
    return {key: convert(key, value, types[key]) for key, value in values.items()}


def _flattened(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values. Letter case matters in neither."""
    for key, value in tables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".lower(), value.lower() if isinstance(value, str) else value


@cache
def _types(table: Any, prefix: str = "") -> dict[str, Any]:
    types: dict[str, Any] = {}
    for field in msgspec.structs.fields(table):
        if isinstance(field.type, msgspec.StructMeta):
            types |= _types(field.type, f"{field.name}.")
        else:
            types[prefix + field.name] = field.type
    return types
