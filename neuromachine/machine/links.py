"""Links that differ: reading `link.overrides` and files of edges, and checking what they name."""

import os
import tomllib
from typing import Any, TypeVar

import msgspec
import numpy as np

from neuromachine.errors import InputError
from neuromachine.files.access import suffix_of
from neuromachine.files.edges import read_edges

from .graph import MAX_NODES, spell_edges
from .settings import LinkOverride, Settings
from .topology import FORMS, Topology

Overrides = tuple[LinkOverride, ...]
Item = TypeVar("Item")

_EXAMPLE = "{source=0, target=1, bandwidth_mb_s=100}"


def is_edge_file(topology: str) -> bool:
    if topology.strip().lower().startswith(tuple(form.partition(":")[0] + ":" for form in FORMS)):
        return False
    return bool(suffix_of(topology)) or os.path.isfile(topology)


def read_edge_file(path: str, one_way: bool) -> tuple[str, Overrides]:
    """The topology, spelled out so that a result needs no file, and the links that differ."""
    edges = read_edges(path, MAX_NODES)
    listed = {(edge.source, edge.target) for edge in edges}
    overrides = []
    for edge in (edge for edge in edges if edge.figures):
        overrides.append({"source": edge.source, "target": edge.target, **edge.figures})
        if not one_way and (edge.target, edge.source) not in listed:
            overrides.append({"source": edge.target, "target": edge.source, **edge.figures})
    return spell_edges([(edge.source, edge.target) for edge in edges]), parse_overrides(overrides)


def parse_overrides(value: Any) -> Overrides:
    """Tables, or one table. As text, they are written as in TOML."""
    try:
        if isinstance(value, str):
            value = tomllib.loads(f"overrides = [{value.strip('[] ')}]")["overrides"]
        tables = [value] if isinstance(value, dict) else value
        return msgspec.convert(_in_lower_case(tables), Overrides)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        keys = ", ".join(LinkOverride.__struct_fields__)
        raise InputError(
            f"link.overrides must be tables such as {_EXAMPLE}, with keys from {keys}: {error}"
        ) from None


def _in_lower_case(value: Any) -> Any:
    if isinstance(value, dict):
        return {_in_lower_case(key): _in_lower_case(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_in_lower_case, value))
    return value.lower() if isinstance(value, str) else value


def joined(*layers: tuple[Item, ...]) -> tuple[Item, ...]:
    """Later ones win. Repeats are dropped, so that a result's own settings give it again."""
    return tuple(dict.fromkeys(reversed([each for layer in layers for each in layer])))[::-1]


def check_links(settings: Settings) -> None:
    link, fabric = settings.link, settings.fabric
    _check_node("host.node", settings.host.node, fabric)
    _check_node("one of host.other_nodes", max(settings.host_nodes), fabric)
    if link.acknowledge != "none" and link.switching != "store-and-forward":
        raise InputError(
            f"acknowledged links store and forward; {link.switching} needs link.acknowledge=none"
        )
    for override in link.overrides:
        if problem := _problem(override, settings):
            shown = msgspec.json.encode(override).decode()
            raise InputError(f"link.overrides has {shown}, but {problem}")


def _check_node(name: str, node: int, fabric: Topology) -> None:
    if node >= fabric.count:
        raise InputError(f"{name} is {node}, but {fabric.label} has nodes 0 to {fabric.count - 1}")


def _problem(override: LinkOverride, settings: Settings) -> str:
    """What keeps an override from changing any link."""
    fabric, ends = settings.fabric, (override.source, override.target)
    nodes = [end for end in ends if isinstance(end, int)]
    if not (override.bandwidth_mb_s or override.latency_ns):
        return "it needs a bandwidth_mb_s or a latency_ns"
    if max(nodes, default=0) >= fabric.count:
        return f"{fabric.label} has nodes 0 to {fabric.count - 1}"
    axes = [axis for axis, _ in fabric.ports]
    dimensions = sorted(set(axes)) if fabric.is_regular and "host" not in ends else []
    if override.dimension not in (None, *dimensions):
        return f"the dimensions of those links are: {', '.join(map(str, dimensions)) or 'none'}"
    if "host" in ends:
        is_linked = ends != ("host", "host") and set(nodes) <= set(settings.host_nodes)
        return "" if is_linked else "the host has no such link"
    if len(nodes) == len(ends):
        neighbours = fabric.neighbours(np.array(nodes[:1]))[0].tolist()
        ways = zip(neighbours, axes, strict=True)
        if not any(node == nodes[1] and override.dimension in (None, axis) for node, axis in ways):
            return f"{fabric.label} has no such link"
    return ""
