"""Presets, machine files and overrides, merged into checked settings."""

import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from neuromachine.errors import InputError, unknown
from neuromachine.files.access import FilePath, is_path, read_text, suffix_of

from .faults import check_faults, parse_specs, relative_to
from .links import Overrides, check_links, is_edge_file, joined, parse_overrides, read_edge_file
from .settings import Settings, parse_topology
from .values import convert
from .wormhole import check_wormhole

PRESET_FOLDER = Path(__file__).parent / "presets"
DEFAULT_PRESET = "reference"
_OVERRIDES = "link.overrides"
_LISTS = {_OVERRIDES: parse_overrides, "faults": parse_specs}  # With what reads each.


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESET_FOLDER.glob("*.toml"))


def preset_about(name: str) -> str:
    """The comment on a preset's first line."""
    return read_text(PRESET_FOLDER / f"{name}.toml").partition("\n")[0].lstrip("# ")


def load_settings(
    machine: FilePath = DEFAULT_PRESET,
    overrides: Mapping[str, Any] | None = None,
    faults: Sequence[str] = (),
) -> Settings:
    """Read a preset or a `.toml` file, then apply overrides such as `{"link.latency_ns": 50}`."""
    return settings_of(changed(read_machine(machine), read_changes(overrides or {}), faults))


def read_changes(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Settings under dotted keys. Each is checked on its own, but not against the others."""
    return _checked(dict(_flattened(overrides)))


def changed(base: dict[str, Any], changes: dict[str, Any], faults: Sequence[str]) -> dict[str, Any]:
    values = _merged(base, changes)
    return values | {"faults": joined(values["faults"], parse_specs(faults))}


def settings_of(values: dict[str, Any]) -> Settings:
    """The machine of these settings, if they go together."""
    values = values | _fabric(values["topology"], values["link.directions"], values[_OVERRIDES])
    tables: dict[str, Any] = {}
    for key, value in values.items():
        table, _, name = key.rpartition(".")
        (tables.setdefault(table, {}) if table else tables)[name] = value
    settings = msgspec.convert(tables, Settings)
    check_links(settings)
    check_faults(settings)
    if settings.link.switching == "wormhole":
        check_wormhole(settings)
    return settings


def check_topology(topology: str) -> None:
    """Refuse one that cannot be read, whatever the other settings."""
    _fabric(topology, "both", ())


def _fabric(topology: str, directions: str, overrides: Overrides) -> dict[str, Any]:
    """The topology in its one spelling. A file of edges is read, and may add overrides."""
    if not is_edge_file(topology):
        return {"topology": parse_topology(topology, directions).name}
    edges, listed = read_edge_file(topology, directions == "one-way")
    try:
        parse_topology(edges, directions)
    except InputError as error:
        raise InputError(f"{topology}: {error}") from None
    return {"topology": edges, _OVERRIDES: joined(listed, overrides)}


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A change replaces its key, but overrides and faults add up. An empty list clears them."""
    added = {key: joined(base.get(key, ()), changes[key]) for key in _LISTS if changes.get(key)}
    return base | changes | added


def read_machine(machine: FilePath) -> dict[str, Any]:
    """The settings of a preset or a file under dotted keys, those of its base included."""
    path = PRESET_FOLDER / f"{machine}.toml" if machine in preset_names() else machine
    if suffix_of(path) != ".toml":
        raise unknown("machine", os.fspath(machine), [*preset_names(), "FILE.toml"])
    text = read_text(path)
    try:
        values = _parsed(text)
        if not values:
            raise InputError("it holds no settings")
        base = values.pop("base", DEFAULT_PRESET)
        if base not in preset_names():
            raise unknown("base", base, preset_names())
        changes = _checked(values)
        if is_edge_file(changes.get("topology", "")):
            changes["topology"] = str(Path(path).parent / changes["topology"])
        if specs := changes.get("faults"):
            changes["faults"] = tuple(relative_to(os.path.dirname(path), each) for each in specs)
        inherited = {} if machine == base else read_machine(base)
        if machine in preset_names():  # The reference's invented costs are no real machine's.
            inherited = {key: x for key, x in inherited.items() if not key.startswith("cost.")}
        return _merged(inherited, changes)
    except ValueError as error:
        raise InputError(f"{machine}: {error}") from None


def machine_files(machine: FilePath) -> list[FilePath]:
    """A machine's own file, and the file of edges that it names."""
    if machine in preset_names():
        return []
    topology = read_machine(machine)["topology"]
    return [machine, topology] if is_edge_file(topology) else [machine]


def _parsed(text: str) -> dict[str, Any]:
    try:
        pairs = list(_flattened(tomllib.loads(text)))
    except tomllib.TOMLDecodeError as error:
        advice = "; text needs quotes, and true and false are in lower case"
        raise InputError(f"{error}{advice * ('Invalid value' in str(error))}") from None
    except RecursionError:
        raise InputError("its brackets are nested too deeply") from None
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"{key} is set twice; letter case does not tell keys apart")
    return dict(pairs)


def _checked(values: Mapping[str, Any]) -> dict[str, Any]:
    types = _types(Settings)
    for key in values:
        if key not in types:
            siblings = [k for k in types if k.partition(".")[0] == key.partition(".")[0]]
            raise unknown("setting", key, siblings or types)
    return {
        key: _LISTS[key](value) if key in _LISTS else convert(key, value, types[key])
        for key, value in values.items()
    }


def _flattened(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values. Letter case matters only in names of files and layers."""
    for key, value in tables.items():
        name = f"{prefix}{key}".lower()
        if name == "topology" and is_path(value):
            yield name, os.fspath(value)
        elif name == "faults":
            yield name, value
        elif isinstance(value, Mapping) and name != _OVERRIDES:
            yield from _flattened(value, f"{name}.")
        else:
            yield name, value.lower() if isinstance(value, str) else value


@cache
def _types(table: Any, prefix: str = "") -> dict[str, Any]:
    types: dict[str, Any] = {}
    for field in msgspec.structs.fields(table):
        if isinstance(field.type, msgspec.StructMeta):
            types |= _types(field.type, f"{field.name}.")
        else:
            types[prefix + field.name] = field.type
    return types
